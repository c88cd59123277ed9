//! The nodes of a Slurm allocation, as its environment describes them.

use super::{Entry, MAX_ENTRIES, MAX_NAME_BYTES, check_name, excerpt};
use crate::cli::count;

/// Reads `SLURM_JOB_NODELIST`, such as `a[01-03,07],b9`, with `SLURM_TASKS_PER_NODE`, such as
/// `2(x4),1`.
pub fn parse_allocation(nodes: &str, tasks: &str) -> Result<Vec<Entry>, String> {
    let names = expand_list(nodes)?;
    let slots = expand_counts(tasks)?;
    if names.len() != slots.len() {
        return Err(format!("{} nodes have {} task counts", names.len(), slots.len()));
    }
    Ok(names
        .into_iter()
        .zip(slots)
        .map(|(name, slots)| Entry { name, slots, max_slots: None })
        .collect())
}

fn within_limit(entries: usize) -> Result<(), String> {
    if entries > MAX_ENTRIES {
        Err(format!("it is over the limit of {MAX_ENTRIES} nodes"))
    } else {
        Ok(())
    }
}

fn expand_list(list: &str) -> Result<Vec<String>, String> {
    let mut in_brackets = false;
    let separates = |c| {
        in_brackets = c == '[' || in_brackets && c != ']';
        c == ',' && !in_brackets
    };
    let mut names = Vec::new();
    for pattern in list.split(separates) {
        names.extend(expand_pattern(pattern)?);
        within_limit(names.len())?;
    }
    names.iter().try_for_each(|name| check_name(name))?;
    Ok(names)
}

/// Expands one name, which may have several brackets: `rack[1-2]n[1-8]`.
fn expand_pattern(pattern: &str) -> Result<Vec<String>, String> {
    let bad = || format!("{} is not a list of nodes", excerpt(pattern));
    // Each part is the texts that can stand in its place.
    let (mut parts, mut rest) = (Vec::new(), pattern);
    let (mut total, mut length) = (1_usize, 0);
    while !rest.is_empty() {
        let part = if let Some(inside) = rest.strip_prefix('[') {
            let (ranges, after) = inside.split_once(']').ok_or_else(bad)?;
            rest = after;
            expand_ranges(ranges)?.ok_or_else(bad)?
        } else {
            let (text, after) = rest.split_at(rest.find('[').unwrap_or(rest.len()));
            rest = after;
            vec![text.to_owned()]
        };
        total = total.saturating_mul(part.len());
        length += part.iter().map(String::len).max().unwrap_or(0);
        within_limit(total)?;
        if length > MAX_NAME_BYTES {
            return Err(bad());
        }
        parts.push(part);
    }
    let name = |index: usize| {
        let mut stride = total;
        let pick = parts.iter().map(|part| {
            stride /= part.len();
            part[index / stride % part.len()].as_str()
        });
        pick.collect()
    };
    Ok((0..total).map(name).collect())
}

/// Expands `01-03,07`, keeping the zeros. `None` if it is not of that form.
fn expand_ranges(ranges: &str) -> Result<Option<Vec<String>>, String> {
    let number =
        |text: &str| text.parse::<u64>().ok().filter(|_| text.len() < 20 && !text.starts_with('+'));
    let mut numbers = Vec::new();
    for range in ranges.split(',') {
        let (low, high) = range.split_once('-').unwrap_or((range, range));
        let Some((first, last)) =
            number(low).zip(number(high)).filter(|(first, last)| first <= last)
        else {
            return Ok(None);
        };
        let more = (first..=last).take(MAX_ENTRIES + 1);
        numbers.extend(more.map(|number| format!("{number:0width$}", width = low.len())));
        within_limit(numbers.len())?;
    }
    Ok(Some(numbers))
}

fn expand_counts(list: &str) -> Result<Vec<usize>, String> {
    let mut counts = Vec::new();
    for item in list.split(',') {
        let repeated = item.strip_suffix(')').and_then(|item| item.split_once("(x"));
        let (tasks, times) = repeated.unwrap_or((item, "1"));
        let bad = |_| format!("{} is not a count of tasks", excerpt(item));
        let (tasks, times) = (count(tasks).map_err(bad)?, count(times).map_err(bad)?);
        within_limit(counts.len() + times)?;
        counts.resize(counts.len() + times, tasks);
    }
    Ok(counts)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn summary(nodes: &str, tasks: &str) -> String {
        let show = |entry: &Entry| format!("{}:{}", entry.name, entry.slots);
        parse_allocation(nodes, tasks).unwrap().iter().map(show).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn ranges_keep_their_zeros() {
        assert_eq!(summary("a[08-10,7],b9", "2(x3),1,4"), "a08:2 a09:2 a10:2 a7:1 b9:4");
    }

    #[test]
    fn several_brackets_multiply() {
        assert_eq!(summary("r[1-2]n[9-10]x", "1(x4)"), "r1n9x:1 r1n10x:1 r2n9x:1 r2n10x:1");
    }

    #[test]
    fn damaged_and_endless_lists_are_refused() {
        let lists = [
            "",
            "a[",
            "a[]",
            "a]",
            "a[3-1]",
            "a[x]",
            "a,,b",
            "a,b",
            "a[0-99999999999]",
            "[0-999][0-999]",
        ];
        for nodes in lists {
            assert!(parse_allocation(nodes, "1").is_err(), "{nodes}");
        }
        for tasks in ["", "0", "1(x0)", "1(x2", "1(x1000000)"] {
            assert!(parse_allocation("a", tasks).is_err(), "{tasks}");
        }
    }
}
