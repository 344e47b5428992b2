//! Pasted sources must mean what the files meant, so clang judges them after the files are gone.
#![cfg(test)]

use std::fs;

use clferry_compiler::{IncludeError, Inlined, inline_includes, read_interface};

type Files<'a> = &'a [(&'a str, &'a str)];

fn inline(
    source: &str,
    options: &str,
    files: &[(impl AsRef<str>, impl AsRef<[u8]>)],
) -> Result<Inlined, IncludeError> {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name.as_ref());
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    inline_includes("main.cl", source, folder.path(), options)
}

/// The names of the program's kernels, or the first line of its diagnostics.
fn build(source: &str, options: &str, files: Files) -> String {
    let inlined = inline(source, options, files).unwrap();
    match read_interface(&inlined.program_source, &inlined.options) {
        Ok(interface) => interface.kernels.iter().map(|it| it.name.as_str()).collect::<Vec<_>>().join(" "),
        Err(error) => error.to_string().lines().next().unwrap().to_owned(),
    }
}

#[test]
fn headers_are_found_beside_their_includer_and_in_include_folders() {
    let files = [
        ("sub/a.h", "#include \"b.h\"\nkernel void a() {}"),
        ("sub/b.h", "kernel void b() {}"),
        ("b.h", "#error the wrong one"),
        ("my héaders/c.h", "kernel void NAME() {}"),
    ];
    let (source, options) =
        ("#include \"sub/a.h\"\n  #  include <c.h> // c", "-I \"my héaders\" -DNAME=\"c\" -Ix -w");
    assert_eq!(build(source, options, &files), "b a c");
    let inlined = inline(source, options, &files).unwrap();
    assert_eq!((inlined.options.as_str(), inlined.files.len()), ("-DNAME=\"c\" -w", 3));
}

#[test]
fn only_real_directives_count() {
    let source = "/*\n#include \"bad.h\"\n*/\n// \\\n#include \"bad.h\"\nconstant char s[] = \"/*\";\n\
                  /* a\n b */ #include \\\n\"a.h\" /* c\n d */\n#if 0\n#include \"absent.h\"\n#include NAME\n#endif";
    let files = [("bad.h", "*/ oops"), ("a.h", "kernel void a() {} // \\")];
    assert_eq!(build(source, "", &files), "a");
    assert_eq!(inline(source, "", &files).unwrap().files.len(), 1);
}

#[test]
fn has_include_tells_of_the_files_that_were_there() {
    let source = "#if defined(__has_include) && __has_include(\"absent.h\")\n#error absent\n\
                  #elif __has_include( \"a.h\" ) && __has_include(<b.h>) && !__has_include(<a.h>)\n\
                  #include \"a.h\"\n#endif";
    assert_eq!(build(source, "-Isub", &[("a.h", "kernel void a() {}"), ("sub/b.h", "")]), "a");
}

#[test]
fn guards_work_in_cycles_and_after_branches_not_taken() {
    let source =
        "#if 0\n#include \"a.h\"\n#else\n#include \"a.h\"\n#endif\n#include \"b.h\"\n#include \"./a.h\"";
    let guards = [
        ("#ifndef @\n#define @", "#endif"),
        ("#if !defined(@)\n#define @", "#endif"),
        ("#pragma once", ""),
        ("typedef int outside;\n#ifndef @\n#define @", "#endif"),
    ];
    for (open, close) in guards {
        let header = |me: &str, other| {
            let open = open.replace('@', &me.to_uppercase());
            format!("{open}\n#include \"{other}.h\"\nkernel void {me}() {{}}\n{close}")
        };
        assert_eq!(
            build(source, "", &[("a.h", &header("a", "b")), ("b.h", &header("b", "a"))]),
            "b a",
            "{open}"
        );
    }
}

#[test]
fn guards_that_others_touch_are_not_relied_on() {
    let files = [
        ("a.h", "#ifndef A\n#define A\n#include \"b.h\"\n#endif"),
        ("b.h", "#ifndef B\n#define B\nkernel void NAME() {}\n#endif"),
    ];
    assert_eq!(build("#include \"a.h\"\n#include \"b.h\"", "-DA -DNAME=b", &files), "b");
    let twice = "#define NAME x\n#include \"b.h\"\n#undef B\n#undef NAME\n#define NAME y\n#include \"b.h\"";
    assert_eq!(build(twice, "", &files), "x y");
}

#[test]
fn headers_that_all_include_each_other_are_pasted_once() {
    let includes: String = (0..40).map(|n| format!("#include \"{n}.h\"\n")).collect();
    let header = |n| format!("#ifndef H{n}\n#define H{n}\n{includes}int body{n};\n#endif");
    let files: Vec<_> = (0..40).map(|n| (format!("{n}.h"), header(n))).collect();
    assert_eq!(inline(&includes, "", &files).unwrap().program_source.matches("int body").count(), 40);
}

#[test]
fn diagnostics_name_the_users_file_and_line() {
    let files = [("good.h", "\n\n\n\n"), ("sub/bad.h", "#pragma once\n#include \"../good.h\"\n#error here")];
    let first_error = |source| build(source, "", &files);
    assert_eq!(first_error("\n#include \"sub/bad.h\""), "sub/bad.h:3:2: error: here");
    assert_eq!(first_error("#if 0\n#include \"good.h\"\n#endif\n#error here"), "main.cl:4:2: error: here");
    assert_eq!(
        first_error("#if 0\n#include \"good.h\"\n#else\n#error here\n#endif"),
        "main.cl:4:2: error: here"
    );
    assert_eq!(first_error("#include \"absent.h\""), "main.cl:1:10: fatal error: 'absent.h' file not found");
    assert!(first_error("\n#include NAME").starts_with("main.cl:2:2: error: clferry cannot store"));
    assert!(
        build("#include \"a.h\"", "", &[("a.h", "#include \"a.h\"")]).contains("\"a.h\" includes itself")
    );

    let odd = inline_includes("a \"é\"\\.cl", "#error here", ".".as_ref(), "").unwrap();
    let error = read_interface(&odd.program_source, "").unwrap_err().to_string();
    assert!(error.starts_with("a \"é\"\\.cl:1:2: error"), "{error}");
}

#[test]
fn byte_order_marks_and_crlf_change_nothing() {
    let (source, header) = ("#include \"a.h\"\nint b;\n", "#define A \\\n 1\n");
    let windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    assert_eq!(
        inline(&windows(source), "", &[("a.h", windows(header))]).unwrap().program_source,
        inline(source, "", &[("a.h", header)]).unwrap().program_source
    );
}

#[test]
fn limits_are_enforced() {
    let chain = |length, text: &dyn Fn(usize) -> String| {
        let files: Vec<_> = (0..length).map(|n| (format!("{n}.h"), text(n + 1))).collect();
        inline("#include \"0.h\"", "", &files).unwrap_err()
    };
    assert!(matches!(chain(101, &|next| format!("#include \"{next}.h\"")), IncludeError::TooDeep { .. }));
    let doubling = |next| format!("#include \"{next}.h\"\n#include \"{next}.h\"\n//{}", "x".repeat(50_000));
    assert!(matches!(chain(30, &doubling), IncludeError::TooLarge { .. }));
}
