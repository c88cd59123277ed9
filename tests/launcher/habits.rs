//! Command lines written for `mpirun` and `mpiexec`, and the conveniences round them.

use std::process::Command;

use pcdp_test_support::{binary, pcdprun, run};

use crate::script;

#[test]
fn other_launchers_spellings_mean_the_same() {
    for flags in [
        "-np 2",
        "--np 2",
        "-n2",
        "--n=2",
        "-c 2",
        "-n 5 -n 2",
        "-N 2",
        "-ppn 2",
        "-npernode 2",
        "--map-by ppr:2:node",
        "-host localhost:2",
        "-H localhost,localhost",
        "-hosts localhost -ppn 2",
        "--oversubscribe --allow-run-as-root -genvall -np 2",
        "-bind-to none -map-by slot:OVERSUBSCRIBE -iface lo -np 2",
    ] {
        assert_eq!(
            run(&mut script(flags, "echo $PCDP_SIZE")).success().stdout,
            "2\n2\n",
            "{flags}"
        );
    }
}

#[test]
fn variables_are_set_and_passed_on() {
    let mut command = script(
        "-n 1 -x A -x B=b=2 -x UNSET -genv C -c -env D d",
        "echo $A $B $C $D ${UNSET-unset}",
    );
    assert_eq!(run(command.env("A", "a")).success().stdout, "a b=2 -c d unset\n");
}

#[test]
fn programs_joined_by_colons_make_one_job_with_options_of_their_own() {
    let show = "echo $0 $PCDP_SIZE $V $(pwd)";
    let mut command =
        pcdprun(["-n", "1", "-env", "V", "v", "-wdir", "/usr", "sh", "-c", show, "a", ":"]);
    command.args(["-np", "2", "-l", "sh", "-c", show, "b"]).current_dir("/");
    assert_eq!(
        run(&mut command).success().sorted_lines(),
        ["[0] a 3 v /usr", "[1] b 3 /", "[2] b 3 /"]
    );
}

#[test]
fn mpiexec_timeout_is_a_default_for_the_time_out() {
    run(script("-n 2", "sleep 600").env("MPIEXEC_TIMEOUT", "0.05"))
        .exits(124)
        .says("timed out after 0.05 s");
    run(script("--timeout 0", "sleep 0.1").env("MPIEXEC_TIMEOUT", "0.01")).success();
    run(script("", "true").env("MPIEXEC_TIMEOUT", "soon")).exits(2).says("MPIEXEC_TIMEOUT");
}

#[test]
fn bash_completes_the_options() {
    let complete = "source <($PCDPRUN --completions bash); COMP_WORDS=(pcdprun --exp); COMP_CWORD=1
        _pcdprun pcdprun --exp pcdprun; echo ${COMPREPLY[@]}";
    assert_eq!(run(&mut crate::shell(complete)).stdout, "--export --explore\n");
}

#[test]
fn cargo_pcdp_builds_a_program_and_runs_it_as_a_job() {
    let project = tempfile::Builder::new().prefix("a \"project\" ").tempdir().unwrap();
    let manifest =
        "[package]\nname = 'ranks'\nedition = '2024'\n[[bin]]\nname = 'ranks'\npath = 'main.rs'";
    let main =
        r#"fn main() { println!("{:?} {}", std::env::args().nth(1), cfg!(debug_assertions)) }"#;
    std::fs::write(project.path().join("Cargo.toml"), manifest).unwrap();
    std::fs::write(project.path().join("main.rs"), main).unwrap();
    let mut command = Command::new(binary("cargo-pcdp"));
    command.args(["pcdp", "run", "-np", "2", "--release", "-l", "--bin", "ranks", "--", "-n"]);
    let outcome = run(command.current_dir(&project).env_remove("CARGO_TARGET_DIR")).success();
    assert_eq!(outcome.sorted_lines(), [r#"[0] Some("-n") false"#, r#"[1] Some("-n") false"#]);
}

#[test]
fn cargo_pcdp_gives_its_help_and_refuses_mistakes_before_any_build() {
    let cargo_pcdp = |words: &str| {
        let mut command = Command::new(binary("cargo-pcdp"));
        run(command.arg("pcdp").args(words.split_whitespace()).env("CARGO", "false"))
    };
    for words in ["--help", "run -n 2 -h"] {
        assert!(cargo_pcdp(words).success().stdout.contains("Usage: cargo pcdp run"));
    }
    cargo_pcdp("").exits(2).says("expected `run`");
    cargo_pcdp("run --release -n 0").exits(2).says("from 1 to");
}
