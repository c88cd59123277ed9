//! Writes `mpi.h`.

use crate::table::{Definition, Function, Param, Table, Type};

const OPENING: &str = r#"/* The MPI 5.0 standard ABI, as pcdp provides it. Generated from mpi.table. */
#ifndef PCDP_MPI_H
#define PCDP_MPI_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#ifdef __clang__
#define PCDP_NO_JUMP __attribute__((__not_tail_called__))
#else
#define PCDP_NO_JUMP
#endif

typedef intptr_t MPI_Aint;
typedef int64_t MPI_Offset;
typedef int64_t MPI_Count;

typedef struct {
    int MPI_SOURCE;
    int MPI_TAG;
    int MPI_ERROR;
    int MPI_internal[5];
} MPI_Status;

/* MPI_Pcontrol(PCDP_REGION_BEGIN, "name") and MPI_Pcontrol(PCDP_REGION_END) mark a region for
   pcdprun's --stats, --trace and --report. Other MPI libraries ignore these levels. */
#define PCDP_REGION_BEGIN 0x70630001
#define PCDP_REGION_END 0x70630002

"#;

const KEEP_LINES: &str = r#"
/* Reports find a call's line by its return address, which is lost if the optimiser makes the call a
 * jump. These bodies prevent that. They are only for inlining, so a program can still take the
 * address of any function, or define it. */
#if defined(__OPTIMIZE__) && defined(__GNUC__) && defined(__ELF__) && !defined(__clang__) \
    && !defined(__INTEL_COMPILER) && !defined(__NVCOMPILER) && !defined(__CUDACC__)
#define PCDP_KEEP_LINE(name, params, args) \
    extern int PCDP_##name params __asm__(#name); \
    extern __inline__ __attribute__((__gnu_inline__, __artificial__)) int name params { \
        int pcdp_returned = PCDP_##name args; \
        __asm__ __volatile__(""); \
        return pcdp_returned; \
    }"#;

const CLOSING: &str = "#undef PCDP_KEEP_LINE\n#endif\n\n#ifdef __cplusplus\n}\n#endif\n#endif\n";

pub fn write(table: &Table) -> String {
    let mut lines: Vec<String> = table.definitions.iter().map(definition).collect();
    for section in &table.sections {
        let note = if section.works { "" } else { ": not supported" };
        lines.push(format!("\n/* {}{note} */", section.title));
        for function in &section.functions {
            let result = function.result.as_ref().map_or("int".into(), c_type);
            for prefix in ["MPI", "PMPI"] {
                let params = params(&function.params);
                lines.push(format!("{result} {prefix}_{}({params}) PCDP_NO_JUMP;", function.name));
            }
        }
    }
    lines.push(KEEP_LINES.into());
    let supported = table.sections.iter().filter(|section| section.works);
    let functions = supported.flat_map(|section| &section.functions);
    let is_variadic = |it: &Function| it.params.iter().any(|param| param.name == "...");
    lines.extend(functions.filter(|it| it.result.is_none() && !is_variadic(it)).map(keep_line));
    format!("{OPENING}{}\n{CLOSING}", lines.join("\n"))
}

fn keep_line(function: &Function) -> String {
    let names = function.params.iter().map(|param| format!("pcdp_{}", param.name));
    let params = params(&function.params).replace("/*", "pcdp_").replace("*/", "");
    let arguments = names.collect::<Vec<_>>().join(", ");
    format!("PCDP_KEEP_LINE(MPI_{}, ({params}), ({arguments}))", function.name)
}

fn definition(definition: &Definition) -> String {
    match definition {
        Definition::Handle { name, tag } => format!("typedef struct {tag} *MPI_{name};"),
        Definition::Constant { name, ty, value, .. } => match c_type(ty).as_str() {
            "int" if *value >= 0 => format!("#define MPI_{name} {value}"),
            "int" => format!("#define MPI_{name} ({value})"),
            ty => format!("#define MPI_{name} (({ty}){value})"),
        },
        Definition::Enum { name, values } => {
            let values = values.replace(' ', ", MPI_");
            format!("typedef enum MPI_{name} {{ MPI_{values} }} MPI_{name};")
        }
        Definition::Alias { name, other } => format!("#define MPI_{name} MPI_{other}"),
        Definition::Typedef { name, other } => format!("typedef MPI_{other} MPI_{name};"),
        Definition::Callback { name, result, params: list } => {
            format!("typedef {} MPI_{name}({});", c_type(result), params(list))
        }
    }
}

fn c_type(ty: &Type) -> String {
    let qualifier = if ty.constant { "const " } else { "" };
    let prefix = if ty.base.starts_with(char::is_uppercase) { "MPI_" } else { "" };
    format!("{qualifier}{prefix}{}{}", ty.base, "*".repeat(ty.pointers))
}

/// Names are comments, so that no macro of the program's can clash with one.
fn params(params: &[Param]) -> String {
    let one = |Param { name, ty }: &Param| match (name.as_str(), ty.base.as_str()) {
        ("...", _) => name.clone(),
        (_, "triple") => format!("int /*{name}*/[][3]"),
        _ => format!("{} /*{name}*/", c_type(ty)),
    };
    match params {
        [] => "void".into(),
        _ => params.iter().map(one).collect::<Vec<_>>().join(", "),
    }
}
