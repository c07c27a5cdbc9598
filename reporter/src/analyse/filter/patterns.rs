//! A list of names, with `*` and `?`.

#[derive(Clone, Default, PartialEq)]
pub(crate) struct Patterns(Vec<String>);

impl Patterns {
    /// Commas separate them, but not inside brackets, where C++ names have their own.
    pub(crate) fn new(values: &[String]) -> Self {
        let split = values.iter().flat_map(|value| {
            let mut depth = 0usize;
            value.split(move |c| {
                match c {
                    '(' | '<' | '[' | '{' => depth += 1,
                    ')' | '>' | ']' | '}' => depth = depth.saturating_sub(1),
                    _ => {}
                }
                c == ',' && depth == 0
            })
        });
        Self(split.map(str::trim).filter(|it| !it.is_empty()).map(String::from).collect())
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn to_vec(&self) -> Vec<String> {
        self.0.clone()
    }

    /// Whether there is no pattern, or one matches one of the `names` that a thing goes by.
    pub(super) fn take<'n>(&self, names: impl IntoIterator<Item = &'n str>) -> bool {
        let is_matched = |name: &str| {
            self.0.iter().any(|pattern| wire::glob_matches(pattern.as_bytes(), name.as_bytes()))
        };
        self.is_empty() || names.into_iter().any(is_matched)
    }
}
