//! Writes the lists of calls that `docs/c.md` shows.

use crate::table::{Section, Table};

pub fn write(table: &Table) -> String {
    let list = |heading: &str, works: bool| {
        let rows = table.sections.iter().filter(|section| section.works == works).map(row);
        format!("| {heading} | Calls |\n|---|---|\n{}", rows.collect::<String>())
    };
    format!("{}\n{}", list("Supported", true), list("Not supported", false))
}

fn row(section: &Section) -> String {
    let names = section.functions.iter().map(|function| function.name.as_str());
    let names: Vec<_> = names.filter(|name| !name.ends_with("_c")).collect();
    format!("| {} | `{}` |\n", section.title, names.join("` `"))
}
