//! Single instructions at their edges, from `instructions.txt`.

use serde_json::json;

use crate::npy;
use crate::support::Sandbox;

const OPENING: &str = ".version 7.0 .target sm_70 .address_size 64
.entry all(.param .u64 in, .param .u64 out) {
.reg .b32 %a, %b, %c, %d; .reg .b64 %A, %B, %C, %D, %in, %out; .reg .pred %p, %q;
.local .align 4 .b8 room[8];
ld.param.u64 %in, [in]; ld.param.u64 %out, [out];
";

#[test]
fn instructions_give_what_the_manual_says() {
    try_on(&Sandbox::new(), &["cpu", "cl:0"]);
}

#[test]
#[ignore = "needs a GPU"]
fn they_do_so_on_a_gpu() {
    try_on(&Sandbox::with_every_device(), &["gpu:0"]);
}

fn try_on(sandbox: &Sandbox, devices: &[&str]) {
    let hex = |digits: &str| u64::from_str_radix(digits, 16).unwrap();
    let (mut source, mut inputs, mut cases) = (OPENING.to_owned(), Vec::new(), Vec::new());
    for line in include_str!("instructions.txt").lines().filter(|line| !line.starts_with('#')) {
        let [code, before, after] = Vec::from_iter(line.split(" |"))[..] else { panic!("{line}") };
        // From memory, so that the compiler cannot work the result out.
        for (value, name) in before.split_whitespace().map(hex).zip(["a", "b", "c"]) {
            let (at, wide) = (4 * inputs.len(), name.to_uppercase());
            source += &format!("ld.b32 %{name}, [%in+{at}]; ld.b64 %{wide}, [%in+{at}];\n");
            inputs.extend([value as u32, (value >> 32) as u32]);
        }
        let (bits, result) = if code.contains("%D") { (64, "%D") } else { (32, "%d") };
        source += &format!("{code};\nst.b{bits} [%out+{}], {result};\n", 8 * cases.len());
        cases.push((line, hex(after.trim())));
    }
    let buffers = json!({
        "in": { "type": "uint", "from": "in.npy" },
        "out": { "type": "uint", "count": 2 * cases.len(), "save": "out.npy" },
    });
    let steps = json!([{ "kernel": "all", "global": [1], "args": ["in", "out"] }]);
    sandbox.write("all.ptx", source + "}");
    sandbox.write("in.npy", npy::encode(&inputs));
    sandbox.write("job.json", json!({ "source": "all.ptx", "buffers": buffers, "steps": steps }).to_string());
    for device in devices {
        sandbox.ok(&format!("run job.json --device {device}"));
        let words = npy::decode(&sandbox.read("out.npy"));
        let results = words.as_chunks().0.iter().map(|&[low, high]| u64::from(high) << 32 | u64::from(low));
        let wrong = results.zip(&cases).filter(|(got, (_, wanted))| got != wanted);
        let wrong = Vec::from_iter(wrong.map(|(got, (line, _))| format!("{line} gives {got:x}")));
        assert!(wrong.is_empty(), "on {device}:\n{}", wrong.join("\n"));
    }
}
