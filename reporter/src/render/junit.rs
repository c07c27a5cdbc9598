//! JUnit XML: a test case for each test. A leak, growth or a finding is its failure, and what was not
//! seen its error.

use std::io::{self, Write};
use std::time::Duration;

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use super::Style;
use super::describe::{Describer, upkeep};
use super::suite::{Growing, Leak, Misused, Suite, Test};
use super::units::count;
use crate::analyse::Report;
use crate::text::printable;

const NAME: &str = "dripline";
/// The most leaks of a test that get their stacks, and the most lines of any other list, unless
/// all sites are asked for.
const MOST: usize = 100;

pub(super) fn render(report: &Report, style: &Style, out: &mut dyn Write) -> io::Result<()> {
    let suite = Suite::of(report);
    let describer = Describer::new(&suite, style);
    let most = if style.top == 0 { usize::MAX } else { MOST };
    let mut cases = TestSuite::new(NAME);
    cases.add_test_cases(suite.tests.iter().map(|test| case(test, &describer, most)));
    cases.set_time(duration(suite.tests.iter().map(|test| test.seconds).sum()));
    let mut notes = Vec::new();
    for (heading, lines) in upkeep(report).into_iter().filter(|(_, lines)| !lines.is_empty()) {
        notes.push(format!("{heading}:"));
        notes.extend(listed(&lines, most, "line", |line| format!("  {}", printable(line))));
    }
    if !notes.is_empty() {
        cases.set_system_out(legal(&notes.join("\n")));
    }

    let mut document = quick_junit::Report::new(NAME);
    document.add_test_suite(cases);
    out.write_all(document.to_string().map_err(io::Error::other)?.as_bytes())
}

fn case<'a>(test: &Test<'_, 'a>, describer: &Describer<'_, 'a>, most: usize) -> TestCase {
    let errors = listed(&test.errors, most, "error", |error| printable(error).into());
    let in_full = |leak: &Leak<'_, 'a>| {
        format!("{}\n{}\n", describer.headline(leak), describer.lines(leak).join("\n"))
    };
    let (growing, tolerated) = test.split_growth();
    let grown = listed(growing, most, "growing site", |it: &Growing<'_, 'a>| {
        format!("{}\n{}\n", describer.growth(it.finding), describer.growth_lines(it).join("\n"))
    });
    let more = |number: usize, noun: &str| match number {
        0 => String::new(),
        _ => format!(", and {}", count(number as u64, noun)),
    };
    let (misused, noted) = test.split_findings();
    let found = listed(misused, most, "finding", |it: &Misused<'_, 'a>| {
        format!("{}\n{}\n", describer.finding(it), describer.finding_lines(it).join("\n"))
    });
    let status = match (test.failures(), growing, &errors[..]) {
        (leaks, ..) if let [first, rest @ ..] = misused => {
            let message = describer.finding(first)
                + &more(rest.len(), "more finding")
                + &more(leaks.len(), "leak")
                + &more(growing.len(), "growing site");
            let lines = [found, listed(leaks, most, "leak", in_full), grown, errors].concat();
            status(NonSuccessKind::Failure, first.incident.what.name(), &message, &lines)
        }
        ([], [], []) => TestCaseStatus::success(),
        ([], [], [first, ..]) => status(NonSuccessKind::Error, "no verdict", first, &errors),
        ([], [first, rest @ ..], _) => {
            let message = describer.growth(first.finding) + &more(rest.len(), "more growing site");
            status(NonSuccessKind::Failure, "growth", &message, &[grown, errors].concat())
        }
        (leaks @ [first, rest @ ..], ..) => {
            let message = describer.headline(first)
                + &more(rest.len(), "more leak")
                + &more(growing.len(), "growing site");
            let lines = [listed(leaks, most, "leak", in_full), grown, errors].concat();
            status(NonSuccessKind::Failure, first.site.kind.name(), &message, &lines)
        }
    };
    let mut case = TestCase::new(legal(&printable(&test.name)), status);
    case.set_classname(NAME).set_time(duration(test.seconds));

    let mut notes = listed(test.accepted(), most, "leak", |leak| {
        let remark = describer.remark(leak.site).unwrap_or_else(|| "accepted".into());
        format!("{}: {remark}", describer.headline(leak))
    });
    notes.extend(listed(tolerated, most, "growing site", |it| describer.growth(it.finding)));
    notes.extend(listed(noted, most, "finding", |it| describer.finding(it)));
    notes.extend(listed(&test.waived, most, "waiver", |gap| format!("waived: {}", printable(gap))));
    if !notes.is_empty() {
        case.set_system_out(legal(&notes.join("\n")));
    }
    case
}

fn status(kind: NonSuccessKind, name: &str, message: &str, lines: &[String]) -> TestCaseStatus {
    let mut status = TestCaseStatus::non_success(kind);
    status.set_type(name).set_message(legal(message)).set_description(legal(&lines.join("\n")));
    status
}

fn listed<T>(items: &[T], most: usize, noun: &str, text: impl Fn(&T) -> String) -> Vec<String> {
    let rest = items.len().saturating_sub(most) as u64;
    let more = || format!("… and {} (--top 0 shows all)", count(rest, &format!("more {noun}")));
    items.iter().take(most).map(text).chain((rest > 0).then(more)).collect()
}

/// XML has no way to write these two.
fn legal(text: &str) -> String {
    text.replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}

fn duration(seconds: f64) -> Duration {
    Duration::try_from_secs_f64(seconds).unwrap_or_default()
}
