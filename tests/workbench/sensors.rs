//! GPU readings, from a stand-in for NVIDIA's management library that has no power sensor.

use serde_json::json;

use crate::support::Sandbox;

const STAND_IN: &str = r#"
#include <string.h>
enum { OK = 0, NOT_SUPPORTED = 3, NOT_FOUND = 6 };
struct memory { unsigned version; unsigned long long total, reserved, free, used; };
int nvmlInit_v2(void) { return OK; }
int nvmlShutdown(void) { return OK; }
int nvmlSystemGetDriverVersion(char *version, unsigned size) { strncpy(version, "580.0", size); return OK; }
int nvmlDeviceGetHandleByUUID(const char *uuid, void **gpu) { *gpu = gpu; return strcmp(uuid, "GPU-abc") ? NOT_FOUND : OK; }
int nvmlDeviceGetMemoryInfo_v2(void *gpu, struct memory *memory) { memory->used = 1 << 30; return OK; }
int nvmlDeviceGetUtilizationRates(void *gpu, unsigned *rates) { rates[0] = 75; return OK; }
int nvmlDeviceGetTemperature(void *gpu, int sensor, unsigned *degrees) { *degrees = 61; return OK; }
int nvmlDeviceGetPowerUsage(void *gpu, unsigned *milliwatts) { return NOT_SUPPORTED; }
int nvmlDeviceGetEnforcedPowerLimit(void *gpu, unsigned *milliwatts) { *milliwatts = 700000; return OK; }
"#;

#[test]
fn a_reading_that_the_library_lacks_is_missing() {
    let mut sandbox = Sandbox::new();
    sandbox.write("nvml.c", STAND_IN);
    sandbox.shell("cc -shared -fPIC nvml.c -o libnvidia-ml.so.1").wait().exits(0);
    sandbox.set_env("LD_LIBRARY_PATH", sandbox.work());
    let reading = sandbox.shell("\"$CLFERRY\" readings other abc | head -n 1").wait().exits(0).json();
    let expected = json!({
        "device": "abc", "memory_used_bytes": 1 << 30, "load": 0.75, "temperature_c": 61.0,
        "power_w": null, "power_limit_w": 700.0,
    });
    assert_eq!(reading, expected);
    sandbox.run("readings other").exits(1).says("knows none of these devices");
}
