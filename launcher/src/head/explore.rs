//! `--explore`, which runs a job until one order of its messages fails, and `--replay`.

use std::ffi::OsString;
use std::path::Path;
use std::time::{Duration, Instant};
use std::{env, io};

use pcdp_protocol::{Explorer, Steering};

use super::run::{Outcome, run};
use super::station::Station;
use crate::failure::Failure;
use crate::plan::Plan;
use crate::wire::Order;

const PROGRESS_INTERVAL: Duration = Duration::from_secs(2);

/// The steering that `--replay` asks for.
pub fn steering_to_replay(plan: &Plan) -> Result<Option<Steering>, Failure> {
    let steering = |schedule| Steering::replay(schedule, &program_name(plan), plan.size());
    plan.options.replay.clone().map(steering).transpose().map_err(Failure::usage)
}

pub fn run_once(station: &mut Station, replay: Option<Steering>) -> io::Result<Option<Failure>> {
    let Outcome { verdict, steering } = run(station, replay)?;
    let finished = steering.filter(|_| station.fault.is_none());
    Ok(verdict.or_else(|| finished?.check_finished().err().map(Failure::usage)))
}

/// Shows only the output of the run that fails, and returns its failure.
pub fn explore(station: &mut Station) -> io::Result<Option<Failure>> {
    let plan = station.plan;
    let mut explorer = Explorer::new(&program_name(plan), plan.size(), plan.options.budget);
    let mut last_progress = Instant::now();
    while let Some(steering) = explorer.next_run() {
        station.output.withhold();
        station.input.rewind();
        let Outcome { verdict, steering } = run(station, Some(steering))?;
        let steering = steering.expect("the run was steered");
        if let Some(Failure { status, cause }) = verdict {
            station.output.release();
            let (number, command) = (explorer.coverage().runs + 1, replay_command(plan, &steering));
            let advice = format!("pcdprun: found in run {number}. To repeat it:\n  {command}");
            return Ok(Some(Failure::new(status, format!("{}\n{advice}", cause.trim_end()))));
        }
        if station.fault.is_some() {
            station.output.say(&format!("no failure found so far: {}", explorer.coverage()));
            return Ok(None);
        }
        explorer.record(steering);
        if last_progress.elapsed() >= PROGRESS_INTERVAL {
            last_progress = Instant::now();
            let (runs, budget) = (explorer.coverage().runs, plan.options.budget);
            station.output.say(&format!("exploring: {runs} runs have passed, of at most {budget}"));
        }
        station.crew.send(&Order::Reset);
        station.settle()?;
    }
    let coverage = explorer.coverage();
    let stopped = !coverage.complete && coverage.runs >= plan.options.budget;
    let hint = if stopped { "; --budget allows more" } else { "" };
    station.output.say(&format!("no failure found: {coverage}{hint}"));
    Ok(None)
}

/// What a schedule belongs to: the programs and their arguments, wherever the programs lie.
fn program_name(plan: &Plan) -> String {
    let words = plan.programs.iter().flat_map(|program| {
        let name = Path::new(&program.words[0]).file_name();
        name.into_iter().chain(program.words[1..].iter().map(OsString::as_os_str))
    });
    words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join("\0")
}

fn replay_command(plan: &Plan, steering: &Steering) -> String {
    let start = [
        env::args_os().next().unwrap_or_default(),
        "--replay".into(),
        steering.schedule().to_string().into(),
    ];
    let words: Vec<OsString> =
        start.into_iter().chain(plan.words.without(&["explore", "budget"])).collect();
    let words: Vec<_> = words.iter().map(|word| word.to_string_lossy()).collect();
    shlex::try_join(words.iter().map(AsRef::as_ref)).expect("an argument holds no NUL")
}
