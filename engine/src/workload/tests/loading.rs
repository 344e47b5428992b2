use clferry_compiler::read_interface;

use super::*;
use crate::workload::{Params, bundled};

const TEXT: &str = r#"{
  "source": "k.cl",
  "options": "-DN={n} -DTOL={tol}f -D{mode} -DW={1,2}",
  "params": {"n": 4, "tol": 1.0, "mode": "é"},
  "steps": []
}"#;

#[test]
fn files_are_read_as_people_save_them() {
    let folder = Folder::new();
    let clean = folder.load(TEXT, &[]).unwrap();
    assert_eq!((clean.name(), clean.syntax.description.as_deref()), ("w", None));
    assert_eq!(clean.program().options, "-DN=4 -DTOL=1.0f -Dé -DW={1,2}");
    folder.write("k.cl", "\u{feff}kernel void bare() {}\n");
    for saved in [
        format!("\u{feff}{}", TEXT.replace('\n', "\r\n")).into_bytes(),
        format!("\u{feff}{TEXT}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        format!("// A note.\n{}", TEXT.replace("[]", "[], /* later */")).into_bytes(),
    ] {
        let workload = folder.load(saved, &[]).unwrap();
        assert_eq!((workload.params(), workload.program()), (clean.params(), clean.program()));
    }
}

#[test]
fn a_param_keeps_the_type_of_its_default() {
    let folder = Folder::new();
    let set = [("n", "7"), ("n", " 1e6"), ("tol", "2"), ("mode", "007")];
    let params = folder.load(TEXT, &set).unwrap().params().clone();
    let stored = serde_json::to_string(&params).unwrap();
    assert_eq!(stored, r#"{"n":1000000,"tol":2.0,"mode":"007"}"#);
    assert_eq!(serde_json::from_str::<Params>(&stored).unwrap(), params);
    for (name, value, cause) in [
        ("N", "1", "did you mean `n`?"),
        ("n", "0.5", "`n` takes an integer"),
        ("n", "1,024", "`n` takes an integer"),
        ("n", "", "`n` takes an integer"),
        ("n", "1e30", "at most 64 bits"),
        ("tol", "nan", "`tol` takes a real"),
        ("tol", "0,5", "`tol` takes a real"),
        ("mode", "\0", "NUL"),
    ] {
        let error = folder.load(TEXT, &[(name, value)]).unwrap_err().to_string();
        assert!(error.starts_with("--set") && error.contains(cause), "{error}");
    }
}

#[test]
fn a_param_displays_as_text_that_sets_it() {
    let folder = Folder::new();
    for (n, tol) in [("18446744073709551615", "1e-7"), ("-9223372036854775808", "0.30000000000000004")] {
        let params = folder.load(TEXT, &[("n", n), ("tol", tol)]).unwrap().params().clone();
        let copy: Params = serde_json::from_str(&serde_json::to_string(&params).unwrap()).unwrap();
        assert_eq!(copy.iter().map(|(_, value)| value.to_string()).collect::<Vec<_>>(), [n, tol, "é"]);
    }
}

#[test]
fn headers_count_among_the_files_and_in_the_fingerprint() {
    let folder = Folder::new();
    let text = r#"{"source": "k.cl", "params": {"n": 1}, "buffers": {"a": {"type": "int", "from": "a.npy"}}, "steps": []}"#;
    folder.write("k.cl", "#include \"k.h\"\n");
    folder.write("k.h", "#define A 1\n");
    let first = folder.load(text, &[]).unwrap();
    let names: Vec<_> = first.files().iter().map(|file| file.file_name().unwrap()).collect();
    assert_eq!(names, ["w.json", "k.cl", "k.h", "a.npy"]);
    assert_eq!(folder.load(text, &[("n", "1")]).unwrap().fingerprint(), first.fingerprint());
    assert_ne!(folder.load(text, &[("n", "2")]).unwrap().fingerprint(), first.fingerprint());
    folder.write("k.h", "#define A 2\n");
    assert_ne!(folder.load(text, &[]).unwrap().fingerprint(), first.fingerprint());
}

#[test]
fn what_is_not_a_workload_gets_a_hint() {
    let folder = Folder::new();
    folder.write("job.json", TEXT);
    fs::File::create(folder.path("huge.json")).unwrap().set_len(1 << 30).unwrap();
    for (path, hint) in [
        ("haet".into(), "did you mean `heat`?"),
        ("heat.json".into(), "did you mean `heat`?"),
        (folder.path("k.cl"), "clferry new"),
        (folder.path("job"), "job.json`?"),
        (folder.path("gone.json"), "there is no file"),
        (folder.path("huge.json"), "limit of 16.0 MiB"),
        (folder.path(""), "directory"),
    ] {
        let error = Workload::load(&path, &[]).unwrap_err().to_string();
        assert!(error.contains(hint), "{error}");
    }
    folder.write("k.cl", "\n\0");
    assert_fault(folder.load(TEXT, &[]), "NUL character on line 2");
}

#[test]
fn every_bundled_workload_plans_with_a_check() {
    let all = bundled();
    assert_eq!(all.iter().map(|entry| entry.name.as_str()).collect::<Vec<_>>(), bundled::names());
    assert!(all.len() >= 12);
    for entry in all {
        let workload = Workload::load(Path::new(&entry.name), &[]).unwrap();
        assert_eq!(
            (workload.name(), workload.syntax.description.as_deref()),
            (&*entry.name, Some(&*entry.description))
        );
        assert!(!workload.syntax.checks.is_empty(), "{}", entry.name);
        let interface = read_interface(&workload.program().source, &workload.program().options).unwrap();
        workload.plan(interface).unwrap_or_else(|error| panic!("{error}"));
    }
}
