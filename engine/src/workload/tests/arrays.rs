use super::*;

fn plan_from(folder: &Folder, mut buffer: Value) -> Result<Plan, WorkloadError> {
    buffer["from"] = json!("in.npy");
    folder.plan(json!({"buffers": {"a": buffer}}))
}

#[test]
fn an_input_arrives_little_endian_in_c_order() {
    let folder = Folder::new();
    let in_c_order: Vec<u16> = (0..24).collect();
    let in_fortran_order: Vec<u16> = (0..24).map(|at| at % 2 * 12 + at / 2 % 3 * 4 + at / 6).collect();
    let bytes = |values: &[u16], order: fn(u16) -> [u8; 2]| {
        values.iter().copied().flat_map(order).collect::<Vec<_>>()
    };
    for (dtype, fortran, data) in [
        ("'<u2'", false, bytes(&in_c_order, u16::to_le_bytes)),
        ("'>u2'", false, bytes(&in_c_order, u16::to_be_bytes)),
        ("'>u2'", true, bytes(&in_fortran_order, u16::to_be_bytes)),
    ] {
        folder.npy("in.npy", dtype, fortran, "(2, 3, 4)", &data);
        let plan = plan_from(&folder, json!({"type": "ushort", "count": 24})).unwrap();
        assert_eq!(plan.buffers()[0].shape, [2, 3, 4]);
        assert_eq!(Memory::load(&plan).unwrap().0[0], bytes(&in_c_order, u16::to_le_bytes));
    }
}

#[test]
fn a_saved_file_reads_back_with_its_shape() {
    let folder = Folder::new();
    for (shape, wanted, data) in [("(2, 1)", vec![2, 1], floats(&[1.0, 2.0])), ("()", vec![], floats(&[3.0]))]
    {
        folder.npy("in.npy", "'<f4'", false, shape, &data);
        let plan = plan_from(&folder, json!({"type": "float", "save": "out.npy"})).unwrap();
        results(&plan, &folder.path("")).unwrap();
        let saved = crate::npy::Array::open(&folder.path("out.npy")).unwrap();
        assert_eq!((saved.shape(), saved.read_all().unwrap()), (wanted.as_slice(), data));
    }
}

#[test]
fn an_input_that_does_not_suit_is_refused() {
    let folder = Folder::new();
    let float = || json!({"type": "float"});
    for (dtype, shape, bytes, buffer, cause) in [
        ("'<f8'", "(2,)", 16, float(), "`in.npy` holds float64, and the buffer `a` has the type `float`"),
        ("'|b1'", "(2,)", 2, float(), "holds bool"),
        ("'<U3'", "(1,)", 12, float(), "holds <U3"),
        ("'|O'", "(2,)", 9, float(), "pickled"),
        ("[('x', '<f4')]", "(2,)", 8, float(), "structured"),
        ("'<f4'", "(3,)", 8, float(), "needs 12 bytes of data, and it has 8"),
        ("'<f4'", "(1,)", 8, float(), "4 bytes after its array"),
        ("'<f4'", "(0, 3)", 0, float(), "holds no elements"),
        ("'<f4'", "(9999999999, 9999999999)", 0, float(), "header is damaged"),
        ("'<f4'", &"(".repeat(2000), 0, float(), "header is damaged"),
        ("'<f4'", "(2,)", 8, json!({"type": "float", "count": 3}), "the count is 3"),
        ("'<f4'", "(2, 3)", 24, json!({"type": "float", "shape": [3, 2]}), "the input's is [2, 3]"),
    ] {
        folder.npy("in.npy", dtype, false, shape, &vec![0; bytes]);
        assert_fault(plan_from(&folder, buffer), cause);
    }
    for (bytes, cause) in [
        (&b"PK\x03\x04"[..], ".npz archive"),
        (b"1,2\n", "not a .npy"),
        (b"\x93NUMPY\x01\0v\0{", "cut short"),
    ] {
        folder.write("in.npy", bytes);
        assert_fault(plan_from(&folder, float()), cause);
    }
}

#[test]
fn an_input_that_changes_after_planning_is_refused() {
    let folder = Folder::new();
    folder.npy("in.npy", "'<f4'", false, "(2,)", &[0; 8]);
    let plan = plan_from(&folder, json!({"type": "float"})).unwrap();
    folder.npy("in.npy", "'<i4'", false, "(2,)", &[0; 8]);
    assert_fault(Memory::load(&plan), "it changed");
}

#[test]
fn an_array_larger_than_a_block_goes_in_and_is_checked_in_pieces() {
    let folder = Folder::new();
    let count = (8 << 20) + 2;
    let mut data = vec![0; count * 8];
    data[(count - 1) * 8] = 7;
    folder.npy("in.npy", "'<i8'", false, &format!("({count},)"), &data);
    let plan = folder.plan(json!({
        "buffers": {"a": {"type": "long", "from": "in.npy"}},
        "checks": [{"buffer": "a", "values": {"1": 0, (count - 1).to_string(): 7}}],
    }));
    assert_eq!(results(&plan.unwrap(), &folder.path("")).unwrap().verified(), Some(true));
}
