//! Reads the file's TOML, and says at which line it is wrong.

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::value::LAST_ARGUMENT;
use crate::{Condition, Function, Place, Resource, Role, Symbol, Type, Value};

/// A longer file is refused.
pub const MOST_BYTES: usize = 256 << 10;
const MOST_RESOURCES: usize = 128;
const MOST_FUNCTIONS: usize = 512;
const LONGEST_NAME: usize = 100;
const LONGEST_SYMBOL: usize = 2000;

/// dripline keeps these kinds itself.
const OWN_KINDS: [&str; 2] = ["heap", "mapping"];
/// It hooks these itself, or runs them to record a call.
const OWN_FUNCTIONS: &str = "malloc calloc realloc reallocarray free aligned_alloc memalign \
    posix_memalign valloc pvalloc mmap mmap64 mremap munmap brk sbrk syscall __errno_location \
    __tls_get_addr dl_iterate_phdr _dl_find_object getauxval";
/// These return twice, or look at who calls them, so they cannot be called from a hook.
const UNWRAPPABLE: &str = "setjmp _setjmp sigsetjmp __sigsetjmp getcontext swapcontext vfork \
    clone dlopen dlmopen dlsym dlvsym";

/// Why a file cannot be used.
#[derive(Debug, PartialEq)]
pub struct Error {
    /// Counted from 1.
    pub line: usize,
    /// Names the cause.
    pub message: String,
}

type Node<'t> = Spanned<DeValue<'t>>;
/// An error, with its offset in the text.
type Read<T> = Result<T, (usize, String)>;

fn fail<T>(node: &Node, message: impl Into<String>) -> Read<T> {
    Err((node.span().start, message.into()))
}

/// The resources that `text` declares.
pub fn parse(text: &str) -> Result<Vec<Resource>, Error> {
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    resources(text).map_err(|(offset, message)| {
        let line = 1 + text.bytes().take(offset).filter(|&byte| byte == b'\n').count();
        Error { line, message }
    })
}

fn resources(text: &str) -> Read<Vec<Resource>> {
    if text.len() > MOST_BYTES {
        return Err((MOST_BYTES, format!("a hooks file has at most {} KiB", MOST_BYTES >> 10)));
    }
    let table = DeTable::parse(text)
        .map_err(|error| (error.span().unwrap_or_default().start, error.message().into()))?;
    let [list] = keys(table.get_ref(), ["resource"])?;
    let list = list.filter(|list| !items(list).is_empty());
    let list = list.ok_or((0, "nothing is declared; start with a line `[[resource]]`".into()))?;
    let (mut all, mut functions) = (Vec::<Resource>::new(), 0);
    for node in items(list) {
        let new = resource(node)?;
        functions += new.functions.len();
        if all.iter().any(|earlier| earlier.name == new.name) {
            return fail(node, format!("the resource `{}` is declared twice", new.name));
        }
        if all.len() == MOST_RESOURCES || functions > MOST_FUNCTIONS {
            let most = format!("{MOST_RESOURCES} resources and {MOST_FUNCTIONS} functions");
            return fail(node, format!("a hooks file has at most {most}"));
        }
        all.push(new);
    }
    Ok(all)
}

/// The values of these keys, which are all that `table` may have.
fn keys<'n, 't, const N: usize>(
    table: &'n DeTable<'t>,
    names: [&str; N],
) -> Read<[Option<&'n Node<'t>>; N]> {
    if let Some(key) = table.keys().find(|key| !names.contains(&&**key.get_ref())) {
        let (word, names) = (excerpt(key.get_ref()), names.join("`, `"));
        return Err((key.span().start, format!("`{word}` is no key here; use `{names}`")));
    }
    Ok(names.map(|name| table.get(name)))
}

fn excerpt(text: &str) -> String {
    text.chars().take(LONGEST_NAME).collect()
}

/// One value stands for a list of one.
fn items<'n, 't>(node: &'n Node<'t>) -> &'n [Node<'t>] {
    node.get_ref().as_array().map_or(std::slice::from_ref(node), |items| items)
}

fn table<'n, 't>(node: &'n Node<'t>, example: &str) -> Read<&'n DeTable<'t>> {
    node.get_ref().as_table().map_or_else(|| fail(node, format!("write it as {example}")), Ok)
}

fn required<'n, 't>(value: Option<&'n Node<'t>>, key: &str, of: &Node) -> Read<&'n Node<'t>> {
    value.map_or_else(|| fail(of, format!("`{key}` is missing")), Ok)
}

/// Reads the text of `key` with `read`.
fn text<T>(node: &Node, key: &str, read: impl FnOnce(&str) -> Result<T, String>) -> Read<T> {
    let Some(text) = node.get_ref().as_str() else {
        return fail(node, format!("`{key}` takes text in quotes"));
    };
    read(text.trim()).or_else(|why| fail(node, format!("{key} = {:?}: {why}", excerpt(text))))
}

fn number(node: &Node) -> Option<u64> {
    let integer = node.get_ref().as_integer()?;
    u64::from_str_radix(integer.as_str(), integer.radix()).ok()
}

fn word(text: &str, longest: usize) -> Result<&str, String> {
    let is_fit = (1..=longest).contains(&text.len()) && !text.contains(char::is_control);
    is_fit.then_some(text).ok_or(format!("it takes 1 to {longest} bytes of one line"))
}

fn resource(node: &Node) -> Read<Resource> {
    let [name, create, destroy] =
        keys(table(node, "[[resource]]")?, ["name", "create", "destroy"])?;
    let name =
        text(required(name, "name", node)?, "name", |name| match word(name, LONGEST_NAME)? {
            _ if OWN_KINDS.contains(&name) => Err("dripline has a kind of that name".into()),
            name => Ok(name.to_owned()),
        })?;
    let mut functions = Vec::<Function>::new();
    for (list, key, role) in [(create, "create", Role::Create), (destroy, "destroy", Role::Destroy)]
    {
        let list = list.filter(|list| !items(list).is_empty());
        for entry in items(required(list, key, node)?) {
            let new = function(entry, role)?;
            let is_same = |old: &Function| {
                (&old.symbol, old.role, old.handle) == (&new.symbol, role, new.handle)
            };
            if functions.iter().any(is_same) {
                return fail(entry, format!("`{}` is in `{key}` twice", new.symbol.text()));
            }
            functions.push(new);
        }
    }
    Ok(Resource { name, functions })
}

fn function(node: &Node, role: Role) -> Read<Function> {
    let entry = table(node, r#"{ symbol = "pool_take", handle = "return" }"#)?;
    let [name, handle, size, success, floats] =
        keys(entry, ["symbol", "handle", "size", "success", "floats"])?;
    let symbol = text(required(name, "symbol", node)?, "symbol", symbol)?;
    let position = |node: &Node| match number(node) {
        Some(index) if index <= LAST_ARGUMENT as u64 => Ok(index as usize),
        _ => fail(node, "`floats` takes the numbers of arguments, as in [1, 2]"),
    };
    let floats = floats.map_or(&[][..], items).iter().map(position).collect::<Read<Vec<_>>>()?;
    let handle = text(required(handle, "handle", node)?, "handle", |text| {
        match (Value::parse(text, &floats)?, role) {
            (Value { place: Place::Constant(_), .. }, _) => Err("a number is no handle".into()),
            (Value { place: Place::Result, .. }, Role::Destroy) => {
                Err("a function that destroys takes the handle as an argument".into())
            }
            (handle, _) => Ok(handle),
        }
    })?;
    let size = match size.map(|size| (size, number(size))) {
        None => Vec::new(),
        Some((size, _)) if role == Role::Destroy => {
            return fail(size, "`size` belongs to a function in `create`");
        }
        Some((_, Some(bytes))) => vec![Value::constant(bytes)],
        Some((size, None)) => text(size, "size", |text| Value::parse_product(text, &floats))?,
    };
    let usual = if handle.place == Place::Result { handle.cast } else { Type::Int };
    let success = success.map(|node| text(node, "success", |text| Condition::parse(text, usual)));
    Ok(Function { symbol, role, handle, size, success: success.transpose()? })
}

fn symbol(name: &str) -> Result<Symbol, String> {
    let is_in = |list: &str| list.split(' ').any(|known| known == name);
    match word(name, LONGEST_SYMBOL)? {
        _ if is_in(OWN_FUNCTIONS) => Err("dripline hooks or uses that function itself".into()),
        _ if is_in(UNWRAPPABLE) => Err("that function would break if a hook called it".into()),
        name => Ok(Symbol::new(name)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const GOOD: &str = r#"
[[resource]]
name = "conn"
create = [{ symbol = "pool_take", handle = "return", size = "arg1" }]   # arguments count from 0
destroy = [{ symbol = "pool_give", handle = "arg1" }]
"#;

    #[test]
    fn a_file_means_the_same_however_it_is_saved() {
        let clean = parse(GOOD).unwrap();
        assert_eq!(clean[0].functions[0].size[0].place, Place::Word(1));
        assert_eq!(clean[0].functions[1].role, Role::Destroy);
        let tables = "[[resource]]\nname = 'conn'\n[[resource.destroy]]\nsymbol = 'pool_give'\n\
            handle = 'arg1'\n[resource.create]\nsymbol = 'pool_take'\nhandle = 'return'\nsize = 'arg1'";
        for saved in [&format!("\u{feff}{}\r\n", GOOD.replace('\n', "\r\n\r\n")), tables] {
            assert_eq!(parse(saved).unwrap(), clean);
        }
    }

    #[test]
    fn each_mistake_has_its_line_and_its_cause() {
        let cases = [
            ("[[resource]]", "[[resources]]", 2, "`resources` is no key"),
            ("[[resource]]", "[[resource]", 2, "expected"),
            ("\"conn\"", "\"heap\"", 3, "has a kind of that name"),
            ("\"conn\"", "\"a\\nb\"", 3, "of one line"),
            ("\"conn\"", "7", 3, "`name` takes text"),
            ("name = \"conn\"", "", 2, "`name` is missing"),
            ("\"return\"", "\"result\"", 4, "write `return`"),
            ("\"return\"", "\"(char)return\"", 4, "a cast is"),
            ("\"return\"", "\"12\"", 4, "no handle"),
            ("size = \"arg1\"", "size = \"arg32\"", 4, "arg31"),
            ("size = \"arg1\"", "size = \"arg1 *\"", 4, "write `return`"),
            ("size = \"arg1\"", "success = \"0\"", 4, "compare the result"),
            ("size = \"arg1\"", "floats = [-1]", 4, "`floats` takes"),
            ("size =", "sice =", 4, "`sice` is no key"),
            ("pool_take", "malloc", 4, "itself"),
            ("pool_take", "vfork", 4, "would break"),
            ("handle = \"arg1\"", "handle = \"return\"", 5, "as an argument"),
            ("handle = \"arg1\"", "handle = \"arg1\", size = 1", 5, "belongs to"),
            ("destroy = [{", "destroy = [] # {", 2, "`destroy` is missing"),
            ("destroy = [{", "destroy = [\"pool_give\"] # {", 5, "write it as"),
        ];
        for (old, new, line, cause) in cases {
            let error = parse(&GOOD.replace(old, new)).unwrap_err();
            assert!(error.line == line && error.message.contains(cause), "{new}: {error:?}");
        }
        assert_eq!(parse(&GOOD.repeat(2)).unwrap_err().line, 7);
        assert!(parse("# none\n").unwrap_err().message.contains("nothing is declared"));
        assert!(parse(&"\n".repeat(MOST_BYTES + 1)).unwrap_err().message.contains("256 KiB"));
    }
}
