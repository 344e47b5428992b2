//! `clferry cc` in the place of `cc`.

use super::{clangs, legs, sh, with_sources};

#[test]
fn make_builds_a_project_whose_mark_is_three_files_deep() {
    let sandbox = with_sources();
    let made = sh(&sandbox, "make -C project CC=\"$CLFERRY cc\" && project/program");
    assert!(made.stderr.contains("main.c:9:15: warning: unused variable 'unused'"), "{made}");
    assert_eq!(made.stderr.matches("warning:").count(), 1, "{made}");
    assert_eq!(sandbox.read("project/sweeps.d"), b"sweeps.o: sweeps.c project.h\n");
    assert_eq!(legs(&sandbox, "project/program", &["cpu"], &[1, 4]), [0, 0]);

    sh(&sandbox, "echo 'int more;' >> project/sweeps.c");
    let link = "cc project/main.o project/sweeps.o project/solver.o project/foreign.o";
    sandbox.run(link).exits(1).says("sweeps.c has changed or gone");
}

#[test]
fn what_cannot_be_kept_is_an_error_with_its_line() {
    let mut sandbox = with_sources();
    let comments = (1..).zip(include_str!("refused.c").lines()).skip(1);
    let expected: Vec<_> = comments
        .filter_map(|(number, line)| Some((number, line.split_once("/* ")?.1.strip_suffix(" */")?)))
        .collect();
    for clang in clangs() {
        sandbox.set_env("CLFERRY_CLANG", clang);
        let ended = sandbox.run("cc -c refused.c").exits(1);
        let errors: Vec<_> = ended.stderr.lines().collect();
        assert_eq!(errors.len(), expected.len(), "{ended}");
        for (error, (number, words)) in errors.iter().zip(&expected) {
            assert!(
                error.starts_with(&format!("refused.c:{number}: error: ")) && error.contains(words),
                "{error}"
            );
        }
        assert!(!sandbox.path("refused.o").exists());
    }

    let program = |pragma| {
        format!(
            "double *foreign_array(int);
            int main(void) {{
                double *p = foreign_array(1);
                for (;;) {{
                    #pragma clferry {pragma}
                    ++*p;
                }}
            }}"
        )
    };
    sh(&sandbox, "cc -c project/foreign.c");
    for (pragma, words) in [
        ("checkpoint", "a.c:3: error: cannot keep `p`, which points to memory from foreign_array"),
        ("chekpoint", "a.c:5: error: this pragma is not understood"),
        ("checkpoint keep(q[0:1])", "a.c:5:"),
    ] {
        sandbox.write("a.c", program(pragma));
        sandbox.run("cc a.c foreign.o").exits(1).says(words);
    }
    sandbox.write("a.cpp", program("checkpoint"));
    sandbox.run("cc -c a.cpp").exits(1).says("a.cpp:5: error: `#pragma clferry` works in C only");
}

#[test]
fn it_answers_as_a_compiler_does() {
    let sandbox = with_sources();
    sandbox.ok("cc -E project/solver.c").says("#pragma clferry checkpoint");
    assert_eq!(
        sandbox.ok("cc -MM project/sweeps.c").stdout,
        "sweeps.o: project/sweeps.c project/project.h\n"
    );
    sandbox.ok("cc --version").says("clang");
    sandbox.ok("cc -S -o - project/sweeps.c").says("sweep:");
    sandbox.run("cc absent.c").exits(1).says("absent.c");

    let shown =
        sandbox.ok("cc --emit-source project/solver.c").says("if (clferry_wanted())").says("{\"sum\", ");
    assert!(shown.stdout.lines().count() < 150, "{shown}");

    sandbox.write(
        "seven.c",
        "#include <stdlib.h>\nint *p;\nint main(void) { p = calloc(1, 4); return *p + 7; }",
    );
    sandbox.shell("\"$CLFERRY\" cc -Wall -Werror -xc - < seven.c && ./a.out").wait().exits(7);
    sandbox.write("broken.c", "\nint main(void) { return x; }");
    sandbox.run("cc -c broken.c").exits(1).says("broken.c:2:25: error: use of undeclared identifier");

    sandbox.write("clferry.h", "mine");
    sandbox.run("cc --write-runtime .").exits(2).says("clferry.h exists and differs");
}
