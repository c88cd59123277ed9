//! Host files and `--host` lists, in Open MPI's form and in MPICH's.

use std::net::Ipv6Addr;

use encoding_rs::UTF_8;

use super::{Entry, MAX_ENTRIES, check_name, excerpt};
use crate::cli::count;

/// The largest host file.
pub const MAX_FILE_BYTES: usize = 16 << 20;

/// Reads a host file: on each line `host`, `host:2` or `host slots=2 max_slots=20`, and comments
/// after `#`. An error names the line.
pub fn parse_file(bytes: &[u8]) -> Result<Vec<Entry>, String> {
    if bytes.len() > MAX_FILE_BYTES {
        return Err(format!("it is over the limit of {} MiB", MAX_FILE_BYTES >> 20));
    }
    let text = UTF_8.decode(bytes).0.replace("\r\n", "\n");
    let lines = text.split(['\n', '\r']);
    let meant = lines.map(|line| line.split('#').next().unwrap_or_default().trim());
    let numbered = (1..).zip(meant).filter(|(_, line)| !line.is_empty());
    collect(
        numbered
            .map(|(number, line)| parse_line(line).map_err(|why| format!("line {number}: {why}"))),
    )
}

/// Reads a list such as `a:2,b`.
pub fn parse_list(text: &str) -> Result<Vec<Entry>, String> {
    collect(text.split(',').map(str::trim).filter(|item| !item.is_empty()).map(parse_line))
}

fn collect(entries: impl Iterator<Item = Result<Entry, String>>) -> Result<Vec<Entry>, String> {
    let entries: Vec<Entry> = entries.take(MAX_ENTRIES + 1).collect::<Result<_, _>>()?;
    match entries.len() {
        0 => Err("it names no host".into()),
        1..=MAX_ENTRIES => Ok(entries),
        _ => Err(format!("it is over the limit of {MAX_ENTRIES} entries")),
    }
}

fn parse_line(line: &str) -> Result<Entry, String> {
    let (host, mut settings) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    let (name, slots) = split_slots(host)?;
    check_name(name)?;
    let number = |text: &str| count(text).map_err(|why| format!("{} slots: {why}", excerpt(text)));
    let (mut slots, mut max_slots) = (slots.map(number).transpose()?, None);

    while !settings.trim().is_empty() {
        let unknown =
            || format!("expected slots=N or max_slots=N, not {}", excerpt(settings.trim()));
        let (key, rest) = settings.split_once('=').ok_or_else(unknown)?;
        let field = match key.trim().to_ascii_lowercase().as_str() {
            "slots" | "cpu" | "count" => &mut slots,
            "max_slots" | "max-slots" => &mut max_slots,
            _ => return Err(unknown()),
        };
        let rest = rest.trim_start();
        let (value, rest) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
        if field.replace(number(value)?).is_some() {
            return Err(format!("{} is given twice", key.trim()));
        }
        settings = rest;
    }
    match (slots.or(max_slots).unwrap_or(1), max_slots) {
        (slots, Some(most)) if slots > most => {
            Err(format!("slots={slots} is over max_slots={most}"))
        }
        (slots, max_slots) => Ok(Entry { name: name.to_owned(), slots, max_slots }),
    }
}

/// Splits `host:2`. An IPv6 address needs brackets to have a count.
fn split_slots(host: &str) -> Result<(&str, Option<&str>), String> {
    let is_ipv6 = |text: &str| {
        let address = text.rsplit('@').next().and_then(|text| text.split('%').next());
        address.is_some_and(|address| address.parse::<Ipv6Addr>().is_ok())
    };
    match host.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
        Some((address, "")) if is_ipv6(address) => Ok((address, None)),
        Some((address, rest)) if is_ipv6(address) && rest.starts_with(':') => {
            Ok((address, Some(&rest[1..])))
        }
        Some(_) => Err(format!("{} is not an IPv6 address", excerpt(host))),
        None if is_ipv6(host) => Ok((host, None)),
        None => Ok(host.split_once(':').map_or((host, None), |(name, slots)| (name, Some(slots)))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn summary(entries: Result<Vec<Entry>, String>) -> String {
        let show = |entry: &Entry| format!("{} {} {:?}", entry.name, entry.slots, entry.max_slots);
        entries.map_or_else(|why| why, |all| all.iter().map(show).collect::<Vec<_>>().join("; "))
    }

    #[test]
    fn files_as_people_save_them_mean_the_same() {
        let clean = "a slots=2 max_slots=20\nb:3\na\n";
        let expected = "a 2 Some(20); b 3 None; a 1 None";
        let utf16: Vec<u8> =
            format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        for file in [
            clean.as_bytes(),
            "\u{feff}# nodes\r\n\r\na\tSLOTS = 2  max-slots=20 # big\r\n  b:3 \r\na".as_bytes(),
            b"# caf\xe9\ra slots=2 max_slots=20\rb:3\ra\r",
            &utf16,
        ] {
            assert_eq!(summary(parse_file(file)), expected);
        }
    }

    #[test]
    fn a_bad_line_is_named_with_its_cause() {
        for (line, cause) in [
            ("a slots=two", "\"two\" slots"),
            ("a:0", "from 1 to"),
            ("a:", "from 1 to"),
            ("a b", "expected slots=N"),
            ("a,b", "not a host name"),
            ("a:2 slots=3", "twice"),
            ("a slots=3 max_slots=2", "over max_slots"),
            ("-oProxyCommand", "not a host name"),
            ("me@-o", "not a host name"),
            ("[a]:2", "not an IPv6 address"),
        ] {
            for end in ["\n", "\r\n", "\r"] {
                let error = parse_file(format!("ok{end}{end}{line}{end}").as_bytes()).unwrap_err();
                assert!(error.starts_with("line 3: ") && error.contains(cause), "{line}: {error}");
            }
        }
    }

    #[test]
    fn lists_take_users_and_addresses() {
        let expected = "me@a 2 None; 10.0.0.1 1 None; ::1 1 None; fe80::2%eth0 4 None";
        assert_eq!(summary(parse_list("me@a:2, 10.0.0.1,::1,[fe80::2%eth0]:4,")), expected);
    }

    #[test]
    fn empty_and_oversized_files_are_refused() {
        assert_eq!(summary(parse_file(b"# none\n")), "it names no host");
        assert!(summary(parse_file(&b"a\n".repeat(MAX_ENTRIES + 1))).contains("limit"));
        assert!(summary(parse_file(&vec![b' '; MAX_FILE_BYTES + 1])).contains("limit"));
    }
}
