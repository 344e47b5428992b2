//! Just enough of `.npy` to make inputs and read outputs.

pub fn header(count: usize) -> Vec<u8> {
    let header = format!("{{'descr': '<u4', 'fortran_order': False, 'shape': ({count},), }}");
    [b"\x93NUMPY\x01\x00\x76\x00", format!("{header:117}\n").as_bytes()].concat()
}

pub fn encode(values: &[u32]) -> Vec<u8> {
    let mut file = header(values.len());
    file.extend(values.iter().flat_map(|value| value.to_le_bytes()));
    file
}

/// The elements of an array of a four-byte type.
pub fn decode(file: &[u8]) -> Vec<u32> {
    let data = &file[10 + usize::from(u16::from_le_bytes([file[8], file[9]]))..];
    data.as_chunks().0.iter().map(|&bytes| u32::from_le_bytes(bytes)).collect()
}
