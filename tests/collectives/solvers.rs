//! Each solver among the examples gives what a plain serial program does.

use pcdp_test_support::Job;

fn output(ranks: usize, example: &str, args: &[&str]) -> String {
    Job::new(ranks).flags(["--strict"]).example(example, args).success().stdout.trim().into()
}

fn exact_sum(terms: &[f64]) -> f64 {
    pcdp::testing::run(1, |alone| alone.exact_sum(terms)).unwrap()[0]
}

#[test]
fn jacobi_gives_the_serial_plate_to_the_bit() {
    const SIDE: usize = 11;
    let mut plate = [[0.0_f64; SIDE + 2]; SIDE + 2];
    plate[0].fill(1.0);
    for _ in 0..30 {
        let old = plate;
        for (y, x) in (1..=SIDE).flat_map(|y| (1..=SIDE).map(move |x| (y, x))) {
            plate[y][x] = (old[y - 1][x] + old[y + 1][x] + old[y][x - 1] + old[y][x + 1]) / 4.0;
        }
    }
    let expected: Vec<f64> =
        plate[1..=SIDE].iter().flat_map(|row| &row[1..=SIDE]).copied().collect();

    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("plate.npy");
    for ranks in [1, 2, 6, 7] {
        let line = output(ranks, "jacobi", &["11", "30", path.to_str().unwrap()]);
        assert!(line.starts_with("30 steps") && line.ends_with(&exact_sum(&expected).to_string()));
        let written = pcdp::testing::run(1, |alone| alone.read_npy(&path)).unwrap();
        assert_eq!(written, [(expected.clone(), [SIDE; 2])], "{ranks} ranks");
    }
}

#[test]
fn sample_sort_gives_the_serial_order() {
    for (ranks, total) in [(1, 1000_u64), (3, 1000), (5, 3), (2, 0)] {
        let mixed = (0..total).map(|index| index.wrapping_mul(0x9e37_79b9_7f4a_7c15));
        let mut keys: Vec<_> =
            mixed.map(|it| (it ^ it >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9)).collect();
        keys.sort();
        let checksum =
            (1..).zip(keys).fold(0_u64, |sum, (at, key)| sum.wrapping_add(key.wrapping_mul(at)));
        let line = output(ranks, "sample_sort", &[&total.to_string()]);
        assert_eq!(line, format!("{total} keys, checksum {checksum}"));
    }
}

#[test]
fn conjugate_gradient_finds_the_known_solution_and_with_exact_sums_the_same_bits() {
    // In the sines that make the operator diagonal, the total is a sum over the odd modes.
    let angles = || [1.0, 3.0, 5.0].map(|mode: f64| mode * std::f64::consts::PI / 14.0).into_iter();
    let modes = angles().flat_map(|x| angles().flat_map(move |y| angles().map(move |z| [x, y, z])));
    let part = |angles: [f64; 3]| {
        let weight: f64 = angles.iter().map(|it| 2.0 / 7.0 / it.tan().powi(2)).product();
        weight / angles.iter().map(|it| 4.0 * it.sin().powi(2)).sum::<f64>()
    };
    let expected: f64 = modes.map(part).sum();

    let serial = output(1, "conjugate_gradient", &["6", "exact"]);
    assert_eq!(output(8, "conjugate_gradient", &["6", "exact"]), serial);
    for line in [serial, output(3, "conjugate_gradient", &["6"])] {
        let total: f64 = line.rsplit(' ').next().unwrap().parse().unwrap();
        assert!((total - expected).abs() < 1e-8, "{line}, not {expected}");
    }
}

#[test]
fn pagerank_gives_the_serial_scores_to_the_bit() {
    const PAGES: usize = 103;
    let (mut scores, mut steps) = ([1.0 / PAGES as f64; PAGES], 0);
    loop {
        let (old, stranded) = (scores, scores.into_iter().step_by(5).collect::<Vec<_>>());
        scores.fill((1.0 - 0.85 + 0.85 * exact_sum(&stranded)) / PAGES as f64);
        for (page, link) in (0..PAGES).flat_map(|page| (1..=page % 5).map(move |it| (page, it))) {
            scores[(page * page / link + 7 * link) % PAGES] +=
                0.85 * (old[page] / (page % 5) as f64);
        }
        steps += 1;
        if scores.iter().zip(old).all(|(new, old)| (new - old).abs() < 1e-12) {
            break;
        }
    }
    let score = scores.into_iter().fold(0.0, f64::max);
    let page = scores.iter().position(|&it| it == score).unwrap();
    for ranks in [1, 4] {
        let expected = format!("{steps} steps, page {page} leads with {score}");
        assert_eq!(output(ranks, "pagerank", &["103"]), expected);
    }
}
