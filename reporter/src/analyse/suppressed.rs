//! Decides which rule suppresses each origin, and keeps the list of rules that a report shows.

use std::fmt;

use hashbrown::{DefaultHashBuilder, HashMap};
use indexmap::IndexSet;

use super::frames;
use crate::capture::{Incident, Kind, Misuse, Origin, Process, Resource, Root, Stack, Stacks};
use crate::cores;
use crate::suppress::{Rule, Source, Suppressions};

/// A rule, as a report lists it.
pub(crate) struct Listed {
    pub(crate) name: String,
    pub(crate) source: Source,
    /// Whether any stack matched it, even one that an earlier rule suppresses.
    pub(crate) is_used: bool,
    /// As in [`Rule`].
    pub(crate) runtime: Option<&'static str>,
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::File(path, line) => write!(f, "{}:{line}", path.display()),
            Self::Program => f.write_str("the program"),
            Self::BuiltIn => f.write_str("built in"),
        }
    }
}

impl Listed {
    fn of(rule: &Rule) -> Self {
        let Rule { name, source, runtime, is_for_findings } = rule;
        // Valgrind finds misuse that dripline cannot, so such a rule is never called unused.
        Self {
            name: name.clone(),
            source: source.clone(),
            is_used: *is_for_findings,
            runtime: *runtime,
        }
    }
}

/// The rules that match a stack, and the one that calls it a runtime's own.
#[derive(Default)]
struct Trial {
    matches: Vec<usize>,
    runtimes: Option<usize>,
}

pub(super) struct Suppressor<'a> {
    /// The rules of `given` come first, in their order.
    pub(super) listed: Vec<Listed>,
    /// What is wrong in the programs' own suppressions.
    pub(super) problems: Vec<String>,
    given: &'a Suppressions,
    /// By their text, each with the place of its first rule in `listed`.
    of_programs: HashMap<&'a str, (Suppressions, usize)>,
    /// The place of the rule that stands for the program's calls.
    ignored: usize,
}

impl<'a> Suppressor<'a> {
    pub(super) fn new(given: &'a Suppressions) -> Self {
        let mut listed = Vec::from_iter(given.rules().iter().map(Listed::of));
        let (ignored, name) = (listed.len(), "ignored by the program".into());
        listed.push(Listed { name, source: Source::Program, is_used: false, runtime: None });
        Self { listed, problems: Vec::new(), given, of_programs: HashMap::new(), ignored }
    }

    /// The rule for each origin of `resource`. An indirect block goes with the one that holds it.
    pub(super) fn rules_for(
        &mut self,
        process: &'a Process,
        resource: &Resource,
        stacks: &Stacks,
    ) -> Vec<Option<usize>> {
        let text = process.suppressions.as_str();
        self.of_programs.entry(text).or_insert_with(|| {
            let (own, problems) = Suppressions::of_program(text);
            let first = self.listed.len();
            self.listed.extend(own.rules().iter().map(Listed::of));
            let name = process.program();
            self.problems.extend(problems.iter().map(|problem| format!("{name}: {problem}")));
            (own, first)
        });
        let mut cases = IndexSet::<_, DefaultHashBuilder>::default();
        let indexes = Vec::from_iter(resource.origins.iter().map(|origin| {
            let is_ignored = origin.chain.as_ref().is_some_and(|chain| chain.root == Root::Ignored);
            (!is_ignored).then(|| cases.insert_full((origin.stack, origin.kind)).0)
        }));
        let trials =
            cores::map_many(&Vec::from_iter(cases), |&case| self.try_on(case, text, stacks));
        let rules = Vec::from_iter(trials.into_iter().map(|trial| self.choose(trial)));
        let own = Vec::from_iter(
            indexes.into_iter().map(|it| it.map_or(Some(self.ignored), |it| rules[it])),
        );
        let with_holder = |(origin, rule): (&Origin, &Option<usize>)| {
            rule.or_else(|| own[origin.holder? as usize])
        };
        resource.origins.iter().zip(&own).map(with_holder).collect()
    }

    /// The rule for a stack whose resources grow, which counts as reachable. The built-in rules are
    /// for what a runtime keeps a bounded amount of, and so accept no growth.
    pub(super) fn rule_for_growth(
        &mut self,
        process: &Process,
        stack: Stack,
        stacks: &Stacks,
    ) -> Option<usize> {
        self.rule_for_held(process, stack, stacks).filter(|&rule| self.is_users(rule))
    }

    /// Whether a stack makes a managed runtime's own memory, whose growth is no finding.
    pub(super) fn is_runtimes(&self, stack: Stack, resource: &str, stacks: &Stacks) -> bool {
        let frames = frames::for_rules(stack, stacks);
        self.given.is_runtimes_growth(&frames, resource)
    }

    /// The rule that would take a stack's resources if they were still reachable.
    pub(super) fn rule_for_held(
        &mut self,
        process: &Process,
        stack: Stack,
        stacks: &Stacks,
    ) -> Option<usize> {
        self.choose(self.try_on((stack, Kind::Reachable), &process.suppressions, stacks))
    }

    /// The rule for a finding. None accepts a crash or a limit.
    pub(super) fn rule_for_incident(&self, incident: &Incident, stacks: &Stacks) -> Option<usize> {
        let is_misuse = !matches!(incident.what, Misuse::Crash { .. } | Misuse::Limit { .. });
        self.given.of_misuse(&frames::for_rules(incident.stack.filter(|_| is_misuse)?, stacks))
    }

    pub(super) fn is_users(&self, rule: usize) -> bool {
        !matches!(self.listed[rule].source, Source::BuiltIn)
    }

    fn try_on(&self, (stack, kind): (Stack, Kind), text: &str, stacks: &Stacks) -> Trial {
        let (own, first) = &self.of_programs[text];
        let sets = [(self.given, 0), (own, *first)];
        if sets.iter().all(|(set, _)| set.rules().is_empty()) {
            return Trial::default();
        }
        let frames = frames::for_rules(stack, stacks);
        let sets = sets.into_iter().filter(|_| kind != Kind::Unscanned);
        let matches = Vec::from_iter(sets.flat_map(|(set, first)| {
            set.matching(&frames, kind).into_iter().map(move |index| first + index)
        }));
        Trial { matches, runtimes: self.given.of_runtime(&frames, kind) }
    }

    fn choose(&mut self, Trial { matches, runtimes }: Trial) -> Option<usize> {
        matches.iter().for_each(|&index| self.listed[index].is_used = true);
        let first = matches.first().copied();
        // The user's comes first, since it accepts growth too.
        first.filter(|&rule| self.is_users(rule)).or(runtimes).or(first)
    }
}
