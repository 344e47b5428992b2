//! A job in which any step that is lost or repeated shows, and its result as the host computes it.

use serde_json::json;

use crate::support::Sandbox;

pub const TURNS: u32 = 64;
const GROUP: usize = 16;
const ITEMS: usize = 256;
const ROUNDS: u32 = 6;

const SOURCE: &str = "
kernel void stir(global uint *state, global const uint *salt, uint t, uint rounds) {
    local uint shared[16];
    uint item = get_local_id(0), x = state[get_global_id(0)] + salt[get_global_id(0)] + t;
    for (uint round = 0; round < rounds; round++) {
        shared[item] = x;
        barrier(CLK_LOCAL_MEM_FENCE);
        x = rotate(x, 5u) * 0x9e3779b1u + shared[(item + 1) % 16] + get_global_id(0);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    state[get_global_id(0)] = x;
}";

/// As `job.json`. Every launch is one turn's part of the progress, but for the fill before them.
pub fn write(sandbox: &Sandbox) {
    let launch = json!({"kernel": "stir", "global": [ITEMS], "local": [GROUP], "args": ["state", "salt", "t", ROUNDS]});
    let expected =
        serde_json::Map::from_iter(result().iter().enumerate().map(|(at, it)| (at.to_string(), json!(it))));
    let workload = json!({
        "source": "job.cl",
        "buffers": {"state": {"type": "uint", "count": ITEMS}, "salt": {"type": "uint", "count": 4096}},
        "steps": [{"fill": "salt", "value": 77}, {"repeat": TURNS - 1, "index": "t", "steps": [launch]}],
        "checks": [{"buffer": "state", "values": expected}],
    });
    sandbox.write("job.cl", SOURCE);
    sandbox.write("job.json", workload.to_string());
}

fn result() -> [u32; ITEMS] {
    let mut state = [0u32; ITEMS];
    for t in 0..TURNS - 1 {
        state = state.map(|x| x.wrapping_add(77 + t));
        for _ in 0..ROUNDS {
            state = std::array::from_fn(|at| {
                let neighbour = state[at / GROUP * GROUP + (at + 1) % GROUP];
                state[at]
                    .rotate_left(5)
                    .wrapping_mul(0x9e37_79b1)
                    .wrapping_add(neighbour)
                    .wrapping_add(at as u32)
            });
        }
    }
    state
}
