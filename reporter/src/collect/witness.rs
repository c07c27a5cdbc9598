//! The checking mode: compares a stack, as it arrived, with the plain unwinder's view of it.

use wire::Pc;

use super::events::Common;
use super::modules::Layout;
use super::tree::Spot;
use crate::capture::Stack;
use crate::text;

const EXAMPLES: usize = 5;

pub(super) fn compare(stack: Stack, addresses: &[u8], layout: &Layout, common: &mut Common) {
    let Common { tree, modules, check, .. } = common;
    let spot = |pc: Pc| layout.spot(pc.instruction());
    // The plain unwinder neither marks where it gave up, nor says which frames a signal interrupted.
    let mut fast = tree.spots(stack).filter(|&spot| spot != Spot::Truncated);
    let addresses = addresses.as_chunks().0.iter().map(|&bytes| u64::from_ne_bytes(bytes));
    let mut plain =
        addresses.filter_map(|address| Some((spot(Pc(address))?, spot(Pc::exact(address)))));

    check.compared += 1;
    for depth in 0.. {
        match (fast.next(), plain.next()) {
            (None, None) => return,
            (Some(fast), Some((calling, interrupted)))
                if fast == calling || Some(fast) == interrupted => {}
            (fast, plain) => {
                let name = |spot| match spot {
                    Some(Spot::Code(module, offset)) => {
                        format!("{}+{offset:#x}", text::file_name(&modules.get(module).path()))
                    }
                    Some(_) => "unknown code".into(),
                    None => "no frame".into(),
                };
                check.different += 1;
                if check.examples.len() < EXAMPLES {
                    let (fast, plain) = (name(fast), name(plain.map(|(calling, _)| calling)));
                    check
                        .examples
                        .push(format!("frame {depth}: dripline has {fast}, libgcc has {plain}"));
                }
                return;
            }
        }
    }
}
