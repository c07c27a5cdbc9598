//! A pattern for one name of a frame, by the rules of either tool.

/// What a name is of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Field {
    /// A function, file or module as LeakSanitizer has it. The other fields are Valgrind's.
    Sanitizer,
    Function,
    /// The base name of an inlined function.
    Inlined,
    /// The stem of a function of glibc.
    Glibc,
    Object,
    Source,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Pattern {
    pub(super) field: Field,
    pub(super) text: String,
}

impl Pattern {
    pub(super) fn new(field: Field, text: &str) -> Self {
        Self { field, text: text.into() }
    }

    pub(super) fn matches(&self, name: &str) -> bool {
        match self.field {
            Field::Sanitizer => template_matches(template(&self.text), name),
            _ => wire::glob_matches(self.text.as_bytes(), name.as_bytes()),
        }
    }

    /// The same for a name of managed code. Java's have `$`, so only a last one stands for the end.
    pub(super) fn matches_managed(&self, name: &str) -> bool {
        if self.field != Field::Sanitizer {
            return self.matches(name);
        }
        let rest = self.text.strip_prefix('^').unwrap_or(&self.text);
        let body = rest.strip_suffix('$').unwrap_or(rest);
        template_matches((rest.len() < self.text.len(), body, body.len() < rest.len()), name)
    }

    /// The longest text that each name which it matches contains.
    pub(super) fn needle(&self) -> &str {
        let longest = match self.field {
            Field::Sanitizer => template(&self.text).1.split('*').max_by_key(|piece| piece.len()),
            _ => self.text.split(['*', '?']).max_by_key(|piece| piece.len()),
        };
        longest.unwrap_or_default()
    }
}

/// Whether it has `^`, what stands between, and whether it has `$`. What follows `$` is ignored.
fn template(text: &str) -> (bool, &str, bool) {
    let rest = text.strip_prefix('^').unwrap_or(text);
    let body = rest.split('$').next().unwrap_or_default();
    (rest.len() < text.len(), body, body.len() < rest.len())
}

/// LeakSanitizer takes the first occurrence of each piece and never goes back, so `a$` misses `aa`.
fn template_matches((is_at_start, body, is_at_end): (bool, &str, bool), name: &str) -> bool {
    let mut rest = name;
    for (index, piece) in body.split('*').enumerate() {
        match rest.find(piece) {
            Some(at) if at == 0 || index > 0 || !is_at_start => rest = &rest[at + piece.len()..],
            _ => return false,
        }
    }
    !name.is_empty() && (!is_at_end || rest.is_empty() || body.ends_with('*'))
}
