//! Places in a real program, built with and without debug information.

use std::process::Command;

use super::resolve;

/// Prints the place of the call on its last line but one.
const PROGRAM: &str = r#"#define _GNU_SOURCE
#include <link.h>
#include <stdio.h>
static void print_caller(const char *program) {
    char *from = __builtin_return_address(0);
    /* The program is the first module in the loader's list. */
    ElfW(Addr) bias = _r_debug.r_map->l_addr;
    printf("at [%s+%#lx].", program, (ElfW(Addr))from - bias);
}
int main(int argc, char **argv) {
    print_caller(argv[0]);
}
"#;

fn resolved_output(flags: &[&str]) -> String {
    let folder = tempfile::Builder::new().prefix("a [b] c++").tempdir().unwrap();
    std::fs::write(folder.path().join("caller.c"), PROGRAM).unwrap();
    let mut compile = Command::new("cc");
    compile.current_dir(&folder).args(flags).args(["caller.c", "-o", "caller"]);
    assert!(compile.status().unwrap().success());
    let output = Command::new(folder.path().join("caller")).output().unwrap();
    resolve(&String::from_utf8(output.stdout).unwrap())
}

#[test]
fn a_return_address_becomes_the_line_of_its_call() {
    let text = resolved_output(&["-g"]);
    assert!(text.starts_with("at /") && text.ends_with("/caller.c:11."), "{text}");
}

#[test]
fn a_program_at_a_fixed_address_gives_its_line() {
    let text = resolved_output(&["-g", "-no-pie"]);
    assert!(text.ends_with("/caller.c:11."), "{text}");
}

#[test]
fn without_debug_information_the_function_is_named() {
    let text = resolved_output(&[]);
    assert!(text.starts_with("at main (caller+0x"), "{text}");
}

#[test]
fn a_missing_module_keeps_its_name_and_offset() {
    assert_eq!(resolve("[0] [/no/such/app+0x1f], [/dev/zero+0x2]"), "[0] app+0x1f, zero+0x2");
}

#[test]
fn other_text_is_left_alone() {
    let text = "[rank 1] a+0x10] [b+0xzz] [c\n+0x1] [d+0x";
    assert_eq!(resolve(text), text);
}
