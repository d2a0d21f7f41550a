//! Reading a request's envelope, however its writer chose to spell it.

use encoding_rs::{Encoding, UTF_8};
use quorate_services::reservations::Action;
use roxmltree::{Document, Node, ParsingOptions};

use super::{NAMESPACE, operations};

pub const ENVELOPE: &str = "http://schemas.xmlsoap.org/soap/envelope/";
/// Its headers say only where the message is going, which is here.
const ADDRESSING: [&str; 2] =
    ["http://www.w3.org/2005/08/addressing", "http://schemas.xmlsoap.org/ws/2004/08/addressing"];
/// It bounds the depth too.
const NODES_MAX: u32 = 512;

#[derive(Debug)]
pub struct Fault {
    pub code: &'static str,
    pub message: String,
}

impl Fault {
    pub fn client(message: impl Into<String>) -> Self {
        Self { code: "Client", message: message.into() }
    }
}

/// Gives the operation's name, its user and its action.
pub fn parse(
    body: &[u8],
    content_type: Option<&str>,
) -> Result<(&'static str, String, Action), Fault> {
    // A byte-order mark overrides the encoding that is given here.
    let (text, encoding, is_malformed) = declared_encoding(body, content_type)?.decode(body);
    if is_malformed {
        return Err(Fault::client(format!("the request is not valid {}", encoding.name())));
    }
    let options =
        ParsingOptions { allow_dtd: false, nodes_limit: NODES_MAX, ..ParsingOptions::default() };
    let document =
        Document::parse_with_options(text.trim_start(), options).map_err(|error| match error {
            roxmltree::Error::DtdDetected => Fault::client("a SOAP message cannot have a DOCTYPE"),
            roxmltree::Error::NodesLimitReached => {
                Fault::client(format!("the request has over {NODES_MAX} nodes"))
            }
            error => Fault::client(format!("the request is not well-formed XML: {error}")),
        })?;
    let wrapper = wrapper(document.root_element())?;
    let is_it = |it: &&operations::Operation| wrapper.has_tag_name((NAMESPACE, it.name));
    let operation = operations::ALL.iter().find(is_it).ok_or_else(|| {
        Fault::client(format!("there is no operation {:?}; see /fe?wsdl", wrapper.tag_name()))
    })?;

    let mut texts = vec![None; operation.parameters.len()];
    for child in wrapper.children().filter(Node::is_element) {
        let name = child.tag_name().name();
        let place = operation.parameters.iter().position(|known| *known == name);
        let place = place
            .ok_or_else(|| Fault::client(format!("{} has no parameter {name}", operation.name)))?;
        if texts[place].is_some() || child.children().any(|it| it.is_element()) {
            return Err(Fault::client(format!("{name} must be given once, as text")));
        }
        texts[place] = Some(
            child.children().filter(Node::is_text).filter_map(|it| it.text()).collect::<String>(),
        );
    }
    let mut texts = texts.into_iter();
    let mut next = || texts.next().flatten().unwrap_or_default();
    Ok((operation.name, next(), (operation.action)(&mut next)))
}

fn wrapper<'a, 'text>(envelope: Node<'a, 'text>) -> Result<Node<'a, 'text>, Fault> {
    if !envelope.has_tag_name((ENVELOPE, "Envelope")) {
        let code =
            if envelope.tag_name().name() == "Envelope" { "VersionMismatch" } else { "Client" };
        return Err(Fault {
            code,
            message: format!("expected a SOAP 1.1 Envelope, in {ENVELOPE}"),
        });
    }
    let part = |name| envelope.children().filter(move |it| it.has_tag_name((ENVELOPE, name)));
    let is_demanding = |header: &Node| {
        matches!(header.attribute((ENVELOPE, "mustUnderstand")), Some("1" | "true"))
            && !header.tag_name().namespace().is_some_and(|it| ADDRESSING.contains(&it))
    };
    if let Some(header) = part("Header").flat_map(|it| it.children()).find(is_demanding) {
        return Err(Fault {
            code: "MustUnderstand",
            message: format!("the header {:?} is not supported", header.tag_name()),
        });
    }
    let mut calls = part("Body").flat_map(|it| it.children()).filter(Node::is_element);
    calls
        .next()
        .filter(|_| calls.next().is_none())
        .ok_or_else(|| Fault::client("the Body must hold one operation"))
}

/// HTTP's word comes before the document's own (RFC 7303).
fn declared_encoding(body: &[u8], content_type: Option<&str>) -> Result<&'static Encoding, Fault> {
    let declaration =
        body.strip_prefix(b"<?xml").and_then(|rest| rest.split(|byte| *byte == b'?').next());
    let declaration = declaration.and_then(|it| str::from_utf8(it).ok());
    let label = |text: Option<&str>, name| {
        let text = text?.to_ascii_lowercase();
        let value = text.split_once(name)?.1.trim_start_matches(['=', ' ', '"', '\'']);
        value.split(['"', '\'', ';', ' ']).next().map(String::from)
    };
    // A declaration that reads as ASCII is not in UTF-16, whatever it says. .NET writes such ones.
    let declared = || label(declaration, "encoding").filter(|it| !it.starts_with("utf-16"));
    let Some(label) = label(content_type, "charset").or_else(declared) else { return Ok(UTF_8) };
    Encoding::for_label(label.as_bytes())
        .ok_or_else(|| Fault::client(format!("the encoding {label} is not supported")))
}
