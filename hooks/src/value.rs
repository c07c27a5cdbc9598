//! The values of a call that a hooks file can name, such as `(int)*arg2`, and tests of its result.

use std::cmp::Ordering;

/// The highest number of an argument.
pub(crate) const LAST_ARGUMENT: usize = 31;
/// How many integers and how many floating-point numbers a call passes in registers.
const INTEGER_REGISTERS: usize = 6;
const FLOAT_REGISTERS: usize = 8;

/// Where a value is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// In the file itself.
    Constant(u64),
    /// The function returns it.
    Result,
    /// In this word of the call: the integer registers come first, then the stack.
    Word(usize),
    /// That word points to it.
    Behind(usize),
}

/// Which bits of a word count. The others may hold anything.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    /// All.
    Long,
    /// 32, with a sign.
    Int,
    /// 32, without.
    Unsigned,
    /// 8.
    Bool,
}

impl Type {
    /// Its size in memory.
    pub fn bytes(self) -> usize {
        match self {
            Self::Long => 8,
            Self::Int | Self::Unsigned => 4,
            Self::Bool => 1,
        }
    }

    /// The number in `word`.
    pub fn of(self, word: u64) -> i64 {
        match self {
            Self::Long => word as i64,
            Self::Int => (word as i32).into(),
            Self::Unsigned => (word as u32).into(),
            Self::Bool => (word as u8).into(),
        }
    }
}

/// A number that a call has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Value {
    /// Where.
    pub place: Place,
    /// How it is read.
    pub cast: Type,
}

/// `text` without its cast, and the cast.
fn split_cast(text: &str) -> Result<(Option<Type>, &str), String> {
    let Some((name, rest)) = text.trim().strip_prefix('(').and_then(|it| it.split_once(')')) else {
        return Ok((None, text.trim()));
    };
    let cast = match name.trim() {
        "long" => Type::Long,
        "int" => Type::Int,
        "unsigned" => Type::Unsigned,
        "bool" => Type::Bool,
        _ => return Err("a cast is (int), (unsigned), (long) or (bool)".into()),
    };
    Ok((Some(cast), rest.trim()))
}

/// The word that holds argument `index`, if those in `floats` are floating-point numbers.
fn word_of(index: usize, floats: &[usize]) -> Result<usize, String> {
    if floats.contains(&index) {
        return Err(format!("arg{index} is in `floats`, so it is no integer or pointer"));
    }
    let floats = (0..index).filter(|earlier| floats.contains(earlier)).count();
    let word = index - floats;
    Ok(if word < INTEGER_REGISTERS { word } else { word + floats.saturating_sub(FLOAT_REGISTERS) })
}

impl Value {
    pub(crate) fn constant(number: u64) -> Self {
        Self { place: Place::Constant(number), cast: Type::Long }
    }

    pub(crate) fn parse(text: &str, floats: &[usize]) -> Result<Self, String> {
        let (cast, text) = split_cast(text)?;
        let argument = |text: &str| {
            let digits = text.trim().strip_prefix("arg").filter(|it| !it.starts_with('+'));
            match digits.and_then(|digits| digits.parse().ok()) {
                Some(index @ ..=LAST_ARGUMENT) => word_of(index, floats),
                Some(_) => {
                    Err(format!("the last argument that can be named is arg{LAST_ARGUMENT}"))
                }
                None => {
                    Err("write `return`, an argument as `arg0`, or what one points to as `*arg0`"
                        .into())
                }
            }
        };
        let place = match (text.strip_prefix('*'), text.parse()) {
            _ if text == "return" => Place::Result,
            (Some(pointer), _) => Place::Behind(argument(pointer)?),
            (None, Ok(number)) => Place::Constant(number),
            (None, Err(_)) => Place::Word(argument(text)?),
        };
        Ok(Self { place, cast: cast.unwrap_or(Type::Long) })
    }

    /// The factors of a product. A star that follows a whole value multiplies.
    pub(crate) fn parse_product(text: &str, floats: &[usize]) -> Result<Vec<Self>, String> {
        let mut is_after_value = false;
        let multiplies = |sign: char| {
            let multiplies = sign == '*' && is_after_value;
            is_after_value = sign.is_alphanumeric() || (sign == ' ' && is_after_value);
            multiplies
        };
        text.split(multiplies).map(|factor| Self::parse(factor, floats)).collect()
    }
}

/// A comparison of what a function returns with a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Condition {
    cast: Type,
    /// It holds if the comparison gives this, or if not `is_wanted`, anything else.
    ordering: Ordering,
    is_wanted: bool,
    number: i64,
}

impl Condition {
    /// Without a cast, the result is read as `usual`.
    pub(crate) fn parse(text: &str, usual: Type) -> Result<Self, String> {
        use Ordering::{Equal, Greater, Less};
        const SIGNS: [(&str, Ordering, bool); 6] = [
            ("==", Equal, true),
            ("!=", Equal, false),
            (">=", Less, false),
            ("<=", Greater, false),
            (">", Greater, true),
            ("<", Less, true),
        ];
        let (cast, text) = split_cast(text)?;
        let with = |(sign, ordering, is_wanted): (&str, _, _)| {
            let number = text.strip_prefix("return")?.trim().strip_prefix(sign)?.trim();
            let number = number.parse().ok()?;
            Some(Self { cast: cast.unwrap_or(usual), ordering, is_wanted, number })
        };
        let advice = "compare the result with a number, as in `return == 0` or `return >= 0`";
        SIGNS.into_iter().find_map(with).ok_or_else(|| advice.into())
    }

    /// Whether it holds of a call that has returned `word`.
    pub fn holds(self, word: u64) -> bool {
        (self.cast.of(word).cmp(&self.number) == self.ordering) == self.is_wanted
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn floats_take_no_word_until_their_registers_are_full() {
        let place = |text, floats: &[usize]| Value::parse(text, floats).map(|value| value.place);
        assert_eq!(place("arg2", &[0, 1]), Ok(Place::Word(0)));
        assert_eq!(place(" * arg7", &[1]), Ok(Place::Behind(6)));
        let nine = Vec::from_iter(0..9);
        assert_eq!(place("arg14", &nine), Ok(Place::Word(5)));
        assert_eq!(place("arg15", &nine), Ok(Place::Word(7)));
        assert!(place("arg1", &[1]).is_err());
    }

    #[test]
    fn a_star_multiplies_only_after_a_value() {
        let product = Value::parse_product("*arg0 * (int)*arg1*4 * *arg2", &[]).unwrap();
        let places = [Place::Behind(0), Place::Behind(1), Place::Constant(4), Place::Behind(2)];
        assert_eq!(Vec::from_iter(product.iter().map(|value| value.place)), places);
        assert_eq!(product[1].cast, Type::Int);
    }

    #[test]
    fn a_condition_ignores_the_bits_that_its_type_lacks() {
        let holds = |text, word| Condition::parse(text, Type::Int).unwrap().holds(word);
        assert!(holds("return == 0", 7 << 32) && !holds("(long)return == 0", 7 << 32));
        assert!(holds("return < 0", u32::MAX.into()) && !holds("return>=0", u32::MAX.into()));
        assert!(holds("(bool)return != 0", 1) && !holds("(bool)return != 0", 256));
    }
}
