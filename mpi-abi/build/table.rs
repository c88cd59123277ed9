//! Reads `mpi.table`, whose opening comment gives its format.

use std::collections::HashMap;

/// What the table declares, in its order.
#[derive(Default)]
pub struct Table {
    pub definitions: Vec<Definition>,
    pub sections: Vec<Section>,
    /// The functions that have a quick path, each with its implementation.
    pub quick: HashMap<String, String>,
}

pub enum Definition {
    Handle { name: String, tag: String },
    Constant { name: String, ty: Type, value: i64, meaning: Option<String> },
    Enum { name: String, values: String },
    Alias { name: String, other: String },
    Typedef { name: String, other: String },
    Callback { name: String, result: Type, params: Vec<Param> },
}

pub struct Section {
    pub title: String,
    pub works: bool,
    pub functions: Vec<Function>,
}

/// One exported function. A `call` record makes up to six.
#[derive(Clone)]
pub struct Function {
    pub name: String,
    /// The record's own parameters, then those that `form` adds.
    pub params: Vec<Param>,
    pub implementation: String,
    pub form: Option<Form>,
    pub any_time: bool,
    /// `None` for an error code.
    pub result: Option<Type>,
}

/// Which of the functions that share an implementation this is.
#[derive(Clone, Copy)]
pub enum Form {
    Blocking,
    Immediate,
    Persistent { with_info: bool },
}

#[derive(Clone)]
pub struct Param {
    pub name: String,
    pub ty: Type,
}

#[derive(Clone)]
pub struct Type {
    pub base: String,
    pub pointers: usize,
    pub constant: bool,
    /// Whether it is a number that a `_c` twin may have at another width.
    pub varies: bool,
}

impl Type {
    fn parse(text: &str, large: bool) -> Self {
        let choices = text.trim_start_matches(['*', '&']);
        let (small, wide) = choices.split_once('|').unwrap_or((choices, choices));
        Self {
            base: if large { wide } else { small }.into(),
            pointers: text.len() - choices.len(),
            constant: text.starts_with('&'),
            varies: choices.contains('|'),
        }
    }
}

#[derive(Default)]
struct Reader<'a> {
    table: Table,
    param_types: HashMap<&'a str, &'a str>,
    last_value: i64,
}

pub fn parse(text: &str) -> Table {
    let joined = text.replace("\n    ", " ");
    let mut reader = Reader::default();
    for line in joined.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let (head, items) = line.split_once(':').unwrap_or_else(|| panic!("no colon: {line}"));
        reader.record(&head.split_whitespace().collect::<Vec<_>>(), items.trim());
    }
    reader.table
}

impl<'a> Reader<'a> {
    fn record(&mut self, head: &[&'a str], items: &'a str) {
        let words = items.split_whitespace();
        let definition = match *head {
            ["handle", name, tag] => Definition::Handle { name: name.into(), tag: tag.into() },
            ["enum", name] => Definition::Enum { name: name.into(), values: items.into() },
            ["alias", name] => Definition::Alias { name: name.into(), other: items.into() },
            ["typedef", name] => Definition::Typedef { name: name.into(), other: items.into() },
            ["callback", name, result] => Definition::Callback {
                name: name.into(),
                result: Type::parse(result, false),
                params: self.params(items, false),
            },
            ["const", ty] => return words.for_each(|item| self.constant(ty, item, None)),
            ["error", item] => return self.constant("int", item, Some(items.into())),
            ["param", ty] => return self.param_types.extend(words.map(|name| (name, ty))),
            ["quick"] => return words.for_each(|item| self.quick(item)),
            ["call", name, ref flags @ ..] => return self.call(name, flags, items),
            [kind @ ("works" | "unsupported")] => {
                let (title, works) = (items.into(), kind == "works");
                return self.table.sections.push(Section { title, works, functions: Vec::new() });
            }
            _ => panic!("unknown record: {head:?}"),
        };
        self.table.definitions.push(definition);
    }

    fn quick(&mut self, item: &str) {
        let (name, implementation) = item.split_once('=').unwrap_or((item, item));
        self.table.quick.insert(name.into(), implementation.to_lowercase());
    }

    fn constant(&mut self, ty: &str, item: &str, meaning: Option<String>) {
        let (name, value) = match item.split_once('=') {
            None => (item, Ok(self.last_value + 1)),
            Some((name, value)) => match value.strip_prefix("0x") {
                Some(digits) => (name, i64::from_str_radix(digits, 16)),
                None => (name, value.parse()),
            },
        };
        let value = value.unwrap_or_else(|error| panic!("{item}: {error}"));
        self.last_value = value;
        let (name, ty) = (name.into(), Type::parse(ty, false));
        self.table.definitions.push(Definition::Constant { name, ty, value, meaning });
    }

    fn params(&self, items: &str, large: bool) -> Vec<Param> {
        let param = |item: &str| {
            let rest = item.trim_start_matches(['*', '&']);
            let by_name = || (rest, self.param_types.get(rest).copied().unwrap_or("int"));
            let (name, base) = rest.split_once(':').unwrap_or_else(by_name);
            let marks = &item[..item.len() - rest.len()];
            Param { name: name.into(), ty: Type::parse(&format!("{marks}{base}"), large) }
        };
        items.split_whitespace().map(param).collect()
    }

    fn call(&mut self, name: &str, flags: &[&str], params: &str) {
        let has = |flag| flags.contains(&flag);
        let value_of = |mark| flags.iter().find_map(|flag| flag.strip_prefix(mark));
        let mut forms = vec![(name.to_owned(), has("i").then_some(Form::Blocking), "")];
        if has("i") {
            forms.push((format!("I{}", name.to_lowercase()), Some(Form::Immediate), "*request"));
        }
        if has("p") || has("P") {
            let more = if has("P") { "info *request" } else { "*request" };
            let form = Form::Persistent { with_info: has("P") };
            forms.push((format!("{name}_init"), Some(form), more));
        }
        let suffixes: &[&str] = if has("c") { &["", "_c"] } else { &[""] };
        for (form_name, form, more) in forms {
            for suffix in suffixes {
                let function = Function {
                    name: format!("{form_name}{suffix}"),
                    params: self.params(&format!("{params} {more}"), !suffix.is_empty()),
                    implementation: value_of('=').map_or_else(|| name.to_lowercase(), Into::into),
                    form,
                    any_time: has("any"),
                    result: value_of('>').map(|ty| Type::parse(ty, false)),
                };
                self.table.sections.last_mut().expect("a section").functions.push(function);
            }
        }
    }
}
