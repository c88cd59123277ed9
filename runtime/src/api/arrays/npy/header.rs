//! The header of NumPy's `.npy` format: a magic string, a version, a length, and a Python dictionary.

use std::io::{self, ErrorKind, Read};

const MAGIC: &[u8; 6] = b"\x93NUMPY";
/// The data starts at a multiple of this.
const ALIGNMENT: usize = 64;
/// Far more than any array of numbers needs.
const MAX_BYTES: usize = 1 << 16;

/// What a file says of its array.
#[derive(Debug, PartialEq, Eq)]
pub struct Header {
    /// NumPy's code for the type, without the byte order: `f8`.
    pub code: String,
    /// Whether its bytes are in the other order than this machine's.
    pub swapped: bool,
    /// Whether the first axis is the contiguous one.
    pub fortran_order: bool,
    /// The length of each axis.
    pub shape: Vec<usize>,
}

/// The error for a file, or an array, that is not as it should be.
pub fn invalid(cause: impl Into<String>) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, cause.into())
}

const ORDERS: [char; 2] = if cfg!(target_endian = "little") { ['<', '>'] } else { ['>', '<'] };

/// The start of a file for a row-major array in this machine's byte order.
pub fn encode(code: &str, shape: &[usize]) -> Vec<u8> {
    let lengths: Vec<_> = shape.iter().map(usize::to_string).collect();
    let shape = lengths.join(", ") + if shape.len() == 1 { "," } else { "" };
    let order = if &code[1..] == "1" { '|' } else { ORDERS[0] };
    let text =
        format!("{{'descr': '{order}{code}', 'fortran_order': False, 'shape': ({shape}), }}");
    let before = MAGIC.len() + 4;
    let width = (before + text.len() + 1).next_multiple_of(ALIGNMENT) - before - 1;
    let text = format!("{text:width$}\n");
    [MAGIC, &[1, 0][..], &(text.len() as u16).to_le_bytes(), text.as_bytes()].concat()
}

/// Reads a file up to the start of its data.
pub fn decode(mut file: impl Read) -> io::Result<Header> {
    let mut read = |count: usize| {
        let mut bytes = vec![0; count];
        match file.read_exact(&mut bytes) {
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => {
                Err(invalid("it ends inside its header"))
            }
            outcome => outcome.map(|()| bytes),
        }
    };
    if read(MAGIC.len())? != MAGIC {
        return Err(invalid("it is not a .npy file"));
    }
    let length = match read(2)?[0] {
        1 => read(2)?,
        2 | 3 => read(4)?,
        version => {
            return Err(invalid(format!("it is of version {version}, and 1 to 3 are known")));
        }
    };
    let length = length.iter().rfold(0, |high, &byte| high << 8 | usize::from(byte));
    if length > MAX_BYTES {
        return Err(invalid(format!("its header claims {length} bytes")));
    }
    let text = String::from_utf8_lossy(&read(length)?).into_owned();
    parse(&text).ok_or_else(|| {
        invalid(format!(
            "its header is damaged, or not that of plain numbers: {:.200}",
            text.trim().escape_debug().to_string()
        ))
    })
}

fn parse(text: &str) -> Option<Header> {
    let text = text.replace('"', "'").replace(char::is_whitespace, "");
    let entries = text.strip_prefix('{')?.strip_suffix('}')?;
    let value = |key: &str, open: &str, close: char| {
        entries.split_once(&format!("'{key}':{open}"))?.1.split(close).next()
    };
    let descr = value("descr", "'", '\'')?;
    // Python 2 wrote long integers with an L.
    let lengths =
        value("shape", "(", ')')?.split_terminator(',').map(|it| it.trim_end_matches('L'));
    Some(Header {
        code: descr.trim_start_matches(['<', '>', '|', '=']).into(),
        swapped: descr.starts_with(ORDERS[1]),
        fortran_order: match value("fortran_order", "", ',')? {
            "True" => true,
            "False" => false,
            _ => return None,
        },
        shape: lengths.map(|length| length.parse().ok()).collect::<Option<_>>()?,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_damaged_header_is_read_or_refused() {
        let samples = [&encode("f8", &[3, 40])[..], &encode("u1", &[7])];
        pcdp_test_support::fuzz::refusing_more_than(4 * MAX_BYTES, &samples, |it| {
            decode(it).is_ok()
        });
    }
}
