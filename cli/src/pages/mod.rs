//! What the dashboard and the chaos report share. Templates escape all that they are given.

use maud::{DOCTYPE, Markup, PreEscaped, Render, html};

const STYLE: &str = include_str!("style.css");
/// It holds in a saved file too. The only script that can run is the dashboard's own.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; script-src 'self'; \
                      connect-src 'self'; img-src data:";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tone {
    Good,
    Wary,
    Bad,
    Busy,
    Plain,
}

/// As a class.
impl Render for Tone {
    fn render_to(&self, page: &mut String) {
        page.push_str(match self {
            Self::Good => "good",
            Self::Wary => "wary",
            Self::Bad => "bad",
            Self::Busy => "busy",
            Self::Plain => "plain",
        });
    }
}

pub fn page(title: &str, masthead: Markup, body: Markup) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                link rel="icon" href="data:,";
                title { (title) }
                style { (PreEscaped(STYLE)) }
            }
            body {
                header.masthead {
                    svg viewBox="0 0 24 24" aria-hidden="true" {
                        path d="M12 5 19.5 18H4.5Z" {}
                        @for (x, y) in [(12.0, 5), (19.5, 18), (4.5, 18)] { circle cx=(x) cy=(y) r="3.5" {} }
                    }
                    strong { "Quorate" }
                    (masthead)
                }
                (body)
            }
        }
    };
    page.into_string()
}

pub fn pill(tone: Tone, text: impl Render) -> Markup {
    html! { span.pill.(tone) { (text) } }
}

pub fn timeline_entry(when: &str, reason: &str, message: &str, is_warning: bool) -> Markup {
    html! {
        li.warning[is_warning] {
            div { strong { (reason) } span.muted { (when) } }
            p.prose { (message) }
        }
    }
}

/// With commas between the thousands.
pub fn grouped(number: u64) -> String {
    indicatif::HumanCount(number).to_string()
}
