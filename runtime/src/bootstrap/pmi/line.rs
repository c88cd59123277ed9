//! The text of PMI-1: one line of `key=value` words for each request and each reply. No I/O.

use std::fmt::Write;

/// The longest reply accepted. Launchers keep to about a kilobyte.
pub const MAX_LINE_BYTES: usize = 4096;

/// Why a line is not the reply that was asked for.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadReply {
    #[error("its reply is not a line of text of at most {MAX_LINE_BYTES} bytes")]
    NotALine,
    #[error("it replied {line:?}, where `{wanted}` was due")]
    Lacks { wanted: String, line: String },
    #[error("it refused, with {0:?}")]
    Refused(String),
}

/// A reply that reports success.
#[derive(Debug)]
pub struct Reply(String);

impl Reply {
    /// Checks that `bytes` are one whole line, with this command and no error code.
    pub fn parse(bytes: &[u8], command: &str) -> Result<Self, BadReply> {
        let text = str::from_utf8(bytes).ok().filter(|text| text.len() <= MAX_LINE_BYTES);
        let line = text.and_then(|text| text.strip_suffix('\n')).filter(|l| !l.contains('\n'));
        let reply = Self(line.ok_or(BadReply::NotALine)?.to_owned());
        if reply.field("cmd") != Some(command) {
            return Err(BadReply::Lacks { wanted: format!("cmd={command}"), line: reply.0 });
        }
        if reply.field("rc").is_some_and(|code| code != "0") {
            return Err(BadReply::Refused(reply.0));
        }
        Ok(reply)
    }

    /// The value of `key`.
    pub fn get<T: std::str::FromStr>(&self, key: &str) -> Result<T, BadReply> {
        let value = self.field(key).and_then(|value| value.parse().ok());
        value.ok_or_else(|| BadReply::Lacks { wanted: format!("{key}="), line: self.0.clone() })
    }

    fn field(&self, key: &str) -> Option<&str> {
        self.0.split_ascii_whitespace().find_map(|word| word.strip_prefix(key)?.strip_prefix('='))
    }
}

/// Bytes as a value, which may hold no space, `=` or `;`.
pub fn to_hex(bytes: &[u8]) -> String {
    bytes.iter().fold(String::new(), |mut text, byte| {
        _ = write!(text, "{byte:02x}");
        text
    })
}

pub fn from_hex(text: &str) -> Option<Vec<u8>> {
    let byte = |at| u8::from_str_radix(text.get(at..at + 2)?, 16).ok();
    (0..text.len()).step_by(2).map(byte).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fields_are_found_in_any_order_and_spacing() {
        let line = b"cmd=maxes  rc=0 vallen_max=1024\tkeylen_max=64 \r\n";
        let reply = Reply::parse(line, "maxes").unwrap();
        assert_eq!(reply.get("keylen_max"), Ok(64));
        assert_eq!(reply.get("vallen_max"), Ok(1024));
        assert!(reply.get::<usize>("vallen").is_err());
    }

    #[test]
    fn a_refusal_or_another_command_is_quoted() {
        let complaint = |line: &[u8]| Reply::parse(line, "get_result").unwrap_err().to_string();
        assert!(complaint(b"cmd=get_result rc=-1 msg=key_not_found\n").contains("key_not_found"));
        assert!(complaint(b"cmd=barrier_out\n").contains("barrier_out"));
    }

    #[test]
    fn anything_but_one_short_line_is_refused() {
        let long = format!("cmd=a {}\n", "b".repeat(MAX_LINE_BYTES));
        for bytes in [&b""[..], b"cmd=a", b"cmd=a\ncmd=a\n", b"cmd=a \xff\n", long.as_bytes()] {
            assert_eq!(Reply::parse(bytes, "a").unwrap_err(), BadReply::NotALine);
        }
    }

    #[test]
    fn hex_carries_every_byte_and_rejects_other_text() {
        let bytes: Vec<u8> = (0..=255).collect();
        assert_eq!(from_hex(&to_hex(&bytes)), Some(bytes));
        for text in ["a", "zz", "aé", "unknown"] {
            assert_eq!(from_hex(text), None);
        }
    }

    #[test]
    fn a_damaged_reply_is_read_or_refused() {
        let sample = b"cmd=get_result rc=0 size=12 value=00ff17a0\n";
        pcdp_test_support::fuzz::refusing_more_than(4 * MAX_LINE_BYTES, &[sample], |line| {
            let Ok(reply) = Reply::parse(line, "get_result") else { return false };
            let value = reply.get::<String>("value").ok().and_then(|hex| from_hex(&hex));
            reply.get::<usize>("size").is_ok() && value.is_some()
        });
    }
}
