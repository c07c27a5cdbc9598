//! The blocks that PyTorch's allocators hand out, on the CPU and on devices.

use wire::tensor::Kind;

use super::is_in_op;
use crate::arch::Call;
use crate::divert::{Entry, Task, Then};
use crate::libraries::telling::{self, Birth, tell_death};
use crate::limits::{self, Demand};
use crate::recorder::record;

pub(super) static TASKS: [(&str, &Task); 3] = [
    ("_ZN3c109alloc_cpuEm", &Task { before: allocate, after: allocated }),
    // The caching allocators of devices call it for every block, whether or not a profiler runs.
    ("_ZN3c1027reportMemoryUsageToProfilerEPvl??NS_6DeviceE", &Task::before(cache_reports)),
    ("_ZN3c108free_cpuEPv", &Task::before(free)),
];

fn allocate(call: &mut Call, _: &Entry) -> Then {
    telling::check_size(call.word(0), false, call.caller());
    limits::doom_unless_admitted(Demand::Buffer, call.word(0), call.caller());
    Then::Return(0)
}

/// Its arguments are a block, its size or the negative of that, two totals and the device.
fn cache_reports(call: &mut Call, _: &Entry) -> Then {
    const CPU: u8 = 0;
    let (block, change, caller) = (call.word(0), call.word(1) as i64, call.caller());
    if call.word(4) as u8 != CPU && block != 0 {
        record(|recorder| match usize::try_from(change) {
            Ok(bytes) => {
                let birth = Birth { is_on_device: true, ..Birth::buffer(block, bytes) };
                birth.tell(is_in_op(recorder), caller, recorder)
            }
            Err(_) => tell_death((Kind::Buffer, block), false, caller, recorder),
        });
    }
    Then::Leave
}

fn allocated(call: &Call, _: &Entry) {
    limits::lift_doom();
    if call.result() != 0 {
        let birth = Birth::buffer(call.result(), call.word(0));
        record(|recorder| birth.tell(is_in_op(recorder), call.caller(), recorder));
    }
}

fn free(call: &mut Call, _: &Entry) -> Then {
    let (buffer, caller) = (call.word(0), call.caller());
    if buffer != 0 {
        record(|recorder| tell_death((Kind::Buffer, buffer), false, caller, recorder));
    }
    Then::Leave
}
