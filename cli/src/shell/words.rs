//! Splitting a line of the shell into words.
//!
//! A quote counts only at the start of a word, so `don't` and `{"a":1}` arrive as typed. Single
//! quotes take everything literally. Double quotes know `\"`, `\\`, `\n`, `\r`, `\t` and `\xHH`.

use anyhow::{Context, Result, bail, ensure};

pub fn split(line: &[u8]) -> Result<Vec<Vec<u8>>> {
    let mut words = Vec::new();
    let mut rest = line.trim_ascii_start();
    while let Some(&first) = rest.first() {
        let (word, after) = if matches!(first, b'"' | b'\'') {
            quoted(first, &rest[1..])?
        } else {
            let end = rest.iter().position(u8::is_ascii_whitespace).unwrap_or(rest.len());
            (rest[..end].to_vec(), &rest[end..])
        };
        let is_apart = after.first().is_none_or(u8::is_ascii_whitespace);
        ensure!(is_apart, "a closing quote must end its word");
        words.push(word);
        rest = after.trim_ascii_start();
    }
    Ok(words)
}

/// The word, and what follows its closing quote.
fn quoted(quote: u8, mut rest: &[u8]) -> Result<(Vec<u8>, &[u8])> {
    let mut word = Vec::new();
    loop {
        let (byte, after) = match rest {
            [] => bail!("a quote is not closed"),
            [byte, after @ ..] if *byte == quote => return Ok((word, after)),
            [b'\\', after @ ..] if quote == b'"' => escaped(after)
                .context(r#"in double quotes, a backslash starts \", \\, \n, \r, \t or \xHH"#)?,
            [byte, after @ ..] => (*byte, after),
        };
        word.push(byte);
        rest = after;
    }
}

fn escaped(text: &[u8]) -> Option<(u8, &[u8])> {
    let digit = |byte: &u8| u8::try_from(char::from(*byte).to_digit(16)?).ok();
    Some(match text {
        [byte @ (b'"' | b'\\'), after @ ..] => (*byte, after),
        [b'n', after @ ..] => (b'\n', after),
        [b'r', after @ ..] => (b'\r', after),
        [b't', after @ ..] => (b'\t', after),
        [b'x', high, low, after @ ..] => (digit(high)? * 16 + digit(low)?, after),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_arrive_as_meant() {
        let cases: [(&str, &[&[u8]]); 6] = [
            ("  put\ta  b\r\n", &[b"put", b"a", b"b"]),
            (r#""a b" 'c "d"' """#, &[b"a b", b"c \"d\"", b""]),
            (r#"don't {"a":1} C:\new"#, &[b"don't", b"{\"a\":1}", b"C:\\new"]),
            (r#""\x00\xfF\n\"\\""#, &[b"\x00\xff\n\"\\"]),
            (r"'\n'", &[b"\\n"]),
            ("", &[]),
        ];
        for (line, words) in cases {
            assert_eq!(split(line.as_bytes()).unwrap(), words, "{line}");
        }
    }

    #[test]
    fn doubtful_quoting_is_refused() {
        let cases = [
            ("'a", "not closed"),
            ("'a'b", "must end its word"),
            (r#""\q""#, "backslash"),
            (r#""\x+1""#, "backslash"),
        ];
        for (line, complaint) in cases {
            let error = split(line.as_bytes()).unwrap_err().to_string();
            assert!(error.contains(complaint), "{line}: {error}");
        }
    }
}
