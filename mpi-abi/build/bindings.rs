//! Writes the Rust side of the table: the constants, and an entry point for each function, which
//! wraps C's arguments in the types of `src/argument/` and calls the implementation.

use crate::table::{Definition, Form, Function, Param, Table, Type};

/// The handle types that the library tells apart; those of the tool interface are plain words.
fn is_handle(base: &str) -> bool {
    base.starts_with(char::is_uppercase)
        && !base.contains('_')
        && !["Aint", "Count", "Offset", "Status"].contains(&base)
}

fn scalar(base: &str) -> String {
    match base {
        "int" | "T_cb_safety" | "T_source_order" => "i32".into(),
        "Aint" | "Count" | "Offset" => "i64".into(),
        "double" => "f64".into(),
        "char" | "void" => "u8".into(),
        "triple" => "[i32; 3]".into(),
        "Status" => "Status".into(),
        _ if is_handle(base) => format!("{base}Handle"),
        _ => "usize".into(),
    }
}

pub fn constants(table: &Table) -> String {
    let (mut items, mut names, mut errors) = (String::new(), String::new(), String::new());
    for definition in &table.definitions {
        let Definition::Constant { name, ty, value, meaning } = definition else { continue };
        items += &match scalar(&ty.base) {
            _ if ty.pointers > 0 => format!("pub const MPI_{name}: usize = {value};\n"),
            handle if is_handle(&ty.base) => {
                names += &format!("({value}, \"MPI_{name}\"),\n");
                format!("pub const MPI_{name}: {handle} = {handle}({value});\n")
            }
            number => format!("pub const MPI_{name}: {number} = {value};\n"),
        };
        if let Some(meaning) = meaning {
            errors += &format!("(\"MPI_{name}\", \"{meaning}\"),\n");
        }
    }
    format!(
        "{items}pub const HANDLE_NAMES: &[(usize, &str)] = &[\n{names}];\n\
         pub const ERROR_CLASSES: &[(&str, &str)] = &[\n{errors}];\n"
    )
}

pub fn exports(table: &Table) -> String {
    let mut text = String::new();
    for section in &table.sections {
        for function in &section.functions {
            let quick = table.quick.get(function.name.trim_end_matches("_c"));
            text += &export(function, section.works, quick);
        }
    }
    text
}

fn export(function: &Function, works: bool, quick: Option<&String>) -> String {
    let name = &function.name;
    // On Linux, variadic arguments arrive as any others do. The first may be a region's name.
    let ty = Type { base: "char".into(), pointers: 1, constant: true, varies: false };
    let text = Param { name: "name".into(), ty };
    let params: Vec<&Param> = function
        .params
        .iter()
        .map(|param| if param.name == "..." { &text } else { param })
        .collect();
    let declare = |param: &&Param| {
        let stars = "*mut ".repeat(param.ty.pointers);
        format!("{}: {stars}{}", param.name, scalar(&param.ty.base))
    };
    let signature = params.iter().map(declare).collect::<Vec<_>>().join(", ");
    let result = function.result.as_ref().map_or("i32".into(), |ty| scalar(&ty.base));
    let comm = match params.iter().find(|param| param.name == "comm") {
        Some(param) if param.ty.pointers == 0 => "comm",
        _ => "MPI_COMM_NULL",
    };
    let (target, arguments) = (&function.implementation, general_arguments(function, &params));
    let call = format!("entry::call(\"MPI_{name}\", caller)");
    let body = if name.starts_with("T_") {
        "MPI_T_ERR_NOT_SUPPORTED".into()
    } else if !works {
        format!("entry::unsupported({call}, {comm})")
    } else if function.result.is_some() {
        format!("calls::{target}({arguments})")
    } else {
        let gate = if function.any_time { "any_time" } else { "running" };
        format!("entry::{gate}({call}, {comm}, |call| calls::{target}(call, {arguments}))")
    };
    let quick = quick.map_or(String::new(), |target| {
        let arguments = self::arguments(&params).join(", ");
        let target = format!("calls::quick::{target}");
        format!("{{ entry::quickly(\"MPI_{name}\", caller, {comm}, |call| {target}(call, {arguments})) }}")
    });
    let declaration = format!("MPI_{name} PMPI_{name} caller ({signature}) -> {result}");
    format!("export!({declaration} {{ {body} }} {quick});\n")
}

fn general_arguments(function: &Function, params: &[&Param]) -> String {
    let mut arguments = arguments(params);
    if let Some(form) = function.form {
        let mut last = || arguments.pop().expect("the form's own parameter");
        let form = match form {
            Form::Blocking => "Form::Blocking".into(),
            Form::Immediate => format!("Form::Immediate({})", last()),
            Form::Persistent { with_info } => {
                let request = last();
                // No hint changes what a persistent collective does.
                with_info.then(last);
                format!("Form::Persistent({request})")
            }
        };
        arguments.push(form);
    }
    arguments.join(", ")
}

fn arguments(mut params: &[&Param]) -> Vec<String> {
    let mut arguments = Vec::new();
    while let [first, ..] = params {
        let (text, used) = buffer(params).unwrap_or_else(|| (argument(first), 1));
        arguments.push(text);
        params = &params[used..];
    }
    arguments
}

/// The one argument for the buffer that `params` start with, and how many of them it stands for.
fn buffer(params: &[&Param]) -> Option<(String, usize)> {
    let kind = |Param { ty, .. }: &Param| match (ty.base.as_str(), ty.pointers) {
        ("void", 1) => "address",
        ("Datatype", 0) => "datatype",
        ("Datatype", 1) => "datatypes",
        (_, 0) if ty.varies => "count",
        (_, 1) if ty.varies => "numbers",
        _ => "other",
    };
    let kinds: Vec<_> = params.iter().map(|param| kind(param)).collect();
    let (name, fields) = match kinds[..] {
        ["address", "count", "datatype", ..] => ("Data", vec!["address", "count", "datatype"]),
        ["address", "numbers", "numbers", last @ ("datatype" | "datatypes"), ..] => {
            let name = if last == "datatype" { "Parts::Listed" } else { "Parts::Mixed" };
            (name, vec!["address", "counts", "places", last])
        }
        _ => return None,
    };
    let field = |(field, param): (&&str, &&Param)| format!("{field}: {}, ", argument(param));
    let values: String = fields.iter().zip(params).map(field).collect();
    Some((format!("{name} {{ {values}}}.into()"), fields.len()))
}

fn argument(Param { name, ty }: &Param) -> String {
    let Type { base, pointers, constant, varies } = ty;
    let wrapper = match base.as_str() {
        _ if *pointers == 0 && *varies => return format!("{name} as i64"),
        _ if *pointers == 0 => return name.clone(),
        _ if base.contains("_function") => return format!("Callback::new({name} as usize)"),
        "void" => return format!("Address::new({name})"),
        _ if *varies => "Number",
        _ if *constant => "In",
        _ => "Out",
    };
    format!("{wrapper}::new({name}, &\"{name}\")")
}
