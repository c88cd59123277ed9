//! The report in Chromium, and the trace in Perfetto.

use std::ffi::OsStr;
use std::path::Path;
use std::{env, fs};

use pcdp::Sum;
use pcdp_test_support::{Job, RankResult};
use serde_json::{Value, json};

use crate::AWKWARD;
use crate::chromium::Chromium;
use crate::trace::Trace;

fn writing(job: Job, flag: &str, file: &Path) -> Job {
    job.flags([OsStr::new(flag), file.as_ref()])
}

/// Passes messages round a ring in every way, and then deadlocks.
fn busy_then_stuck() -> RankResult {
    let world = pcdp::init()?;
    let _all = world.region(AWKWARD);
    let (next, last) = ((world.rank() + 1) % 3, (world.rank() + 2) % 3);
    for _ in 0..50 {
        let _step = world.region("step");
        world.sendrecv(&[0_u8; 100], next, 0, &mut [0_u8; 100], last, 0)?;
        pcdp::wait_all([world.irecv(0_u8, last, 1)?, world.isend(0, next, 1)?])?;
        world.allreduce_value(1, Sum)?;
    }
    Ok(world.send(&0_u8, next, 2)?)
}

fn assert_no_script_failed_and_nothing_was_fetched(browser: &Chromium) {
    let count = |method| browser.events.iter().filter(|event| event["method"] == method).count();
    assert_eq!(count("Runtime.exceptionThrown"), 0, "{:?}", browser.events);
    assert_eq!(count("Network.requestWillBeSent"), 1);
}

fn text(browser: &mut Chromium, id: &str) -> String {
    browser.evaluate(&format!("$('{id}').innerText")).as_str().unwrap().into()
}

#[test]
#[ignore = "needs Chromium: run .ci/report"]
fn the_page_names_the_slow_rank_and_answers_the_mouse() {
    let page = tempfile::Builder::new().suffix(".html").tempfile().unwrap();
    let job = writing(Job::new(2), "--report", page.path()).run(|| {
        let world = pcdp::init()?;
        if world.rank() == 0 {
            return Ok(world.recv(&mut [0_u8; 2000], 1, 0).map(drop)?);
        }
        std::thread::sleep(5 * crate::DAWDLE);
        Ok(world.send_eager(&[0_u8; 2000], 0, 0)?)
    });
    job.success();
    let browser = &mut Chromium::open(page.path());
    assert!(text(browser, "headlines").contains("goes back to rank 1"));
    assert!(text(browser, "lines").contains("recv\ttests/observe/browser.rs:"));
    assert_eq!(browser.evaluate("$('deadlock').hidden && $('failure').hidden"), true);

    browser.mouse("mouseMoved", "timeline", 0.7, 9.0);
    assert!(text(browser, "tip").ends_with("waited for rank 1"));
    browser.mouse("mouseMoved", "matrix", 0.3, 250.0);
    assert_eq!(text(browser, "tip"), "rank 1 to rank 0\n1 messages, 2.00 kB");

    let axis = "$('axis').toDataURL()";
    let before = browser.evaluate(axis);
    for (kind, across) in [("mousePressed", 0.5), ("mouseMoved", 0.6), ("mouseReleased", 0.6)] {
        browser.mouse(kind, "timeline", across, 9.0);
    }
    assert!(browser.evaluate(axis) != before);
    assert_no_script_failed_and_nothing_was_fetched(browser);
}

#[test]
#[ignore = "needs Chromium: run .ci/report"]
fn the_page_of_a_deadlock_has_its_graph_and_keeps_names_as_text() {
    let page = tempfile::Builder::new().suffix(".html").tempfile().unwrap();
    let job = writing(Job::new(3).flags(["--trace-limit", "50"]), "--report", page.path());
    job.run(busy_then_stuck).exits(125);
    let browser = &mut Chromium::open(page.path());
    let edges = "[...document.querySelectorAll('.edge.cycle')].map(it => it.textContent).sort()";
    let waits = |rank| format!("rank {rank} waits for rank {}", (rank + 1) % 3);
    assert_eq!(browser.evaluate(edges), json!([0, 1, 2].map(waits)));
    assert!(text(browser, "ending").starts_with("deadlock"));
    assert!(text(browser, "timeline-note").contains("single calls are not kept"));
    assert_eq!(browser.evaluate("$('regions').rows[1].cells[0].textContent"), AWKWARD);
    assert_eq!(browser.evaluate("document.images.length"), 0);
    assert_no_script_failed_and_nothing_was_fetched(browser);
}

const FINDINGS: &str = "select json_object(
    'problems', (select json_group_array(name) from stats where severity != 'info' and value > 0),
    'processes', (select json_group_array(name) from process where name is not null),
    'slices', (select count(*) from slice where category in ('call', 'region')),
    'outermost', (select json_group_array(name) from slice where depth = 0 and category = 'region'),
    'blocked', (select json_group_array(name) from slice
        where category = 'call' and extract_arg(arg_set_id, 'args.unfinished')),
    'arrows', (select json_group_array(json_array(sent.ts, received.ts)) from flow
        join slice tail on tail.id = slice_out join slice sent on sent.id = tail.parent_id
        join slice head on head.id = slice_in join slice received on received.id = head.parent_id
        where tail.name = 'sent' and head.name = 'received' and tail.ts + tail.dur <= head.ts))";

#[test]
#[ignore = "needs Chromium and Perfetto: run .ci/report"]
fn perfetto_reads_every_slice_and_arrow_of_a_trace() {
    let folder = tempfile::tempdir().unwrap();
    let (file, blank) = (folder.path().join("trace.json"), folder.path().join("blank.html"));
    writing(Job::new(3), "--trace", &file).run(busy_then_stuck).exits(125);
    let trace = Trace::read(&file);
    fs::write(&blank, "").unwrap();
    let engine = env::var("PERFETTO_ENGINE").expect("the path of Perfetto's engine_bundle.js");
    let arguments =
        json!([format!("file://{engine}"), fs::read_to_string(&file).unwrap(), FINDINGS]);
    let code = format!("({})(...{arguments})", include_str!("perfetto.js"));
    let answer = Chromium::open(&blank).evaluate(&code);
    let mut found: Value = serde_json::from_str(answer.as_str().unwrap()).unwrap();

    assert_eq!(found["problems"], json!([]));
    assert_eq!(found["processes"], json!(["rank 0", "rank 1", "rank 2"]));
    assert_eq!(found["slices"], trace.slices.len());
    assert_eq!(found["outermost"], json!([AWKWARD, AWKWARD, AWKWARD]));
    assert_eq!(found["blocked"], json!(["send", "send", "send"]));
    let starts = |&(from, to, _): &(usize, usize, _)| [from, to].map(|at| trace.slices[at].start);
    let mut expected: Vec<_> = trace.arrows.iter().map(starts).collect();
    let mut arrows: Vec<[i64; 2]> = serde_json::from_value(found["arrows"].take()).unwrap();
    expected.sort_unstable();
    arrows.sort_unstable();
    assert!(arrows.len() >= 300 && arrows == expected, "{arrows:?}\n{expected:?}");
}
