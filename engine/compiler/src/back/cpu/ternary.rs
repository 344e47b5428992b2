//! Finds the one instruction that LLVM is known to get wrong.
//!
//! Up to version 22, it can give a `vpternlog` the wrong truth table if that has a merging mask and an operand in memory
//! (llvm-project issue 157929). It forms those from many spellings of a bit blend, so only its output tells.

/// Whether the bytes hold such an instruction. Data can look like one, which costs only speed.
pub fn is_suspect(object: &[u8]) -> bool {
    const EVEX: u8 = 0x62;
    const VPTERNLOG: u8 = 0x25;
    object.windows(6).any(|bytes| {
        let &[EVEX, map, prefix, masking, VPTERNLOG, operands] = bytes else { return false };
        let is_ternary = map & 0b111 == 0b011 && prefix & 0b11 == 0b01;
        let merges = masking & 0b111 != 0 && masking >> 7 == 0;
        is_ternary && merges && operands >> 6 != 0b11
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_merging_mask_with_memory_is_suspect() {
        let cases: [(&str, &[u8], bool); 6] = [
            ("(%rdi), %zmm1, %zmm0 {%k1}", &[0x62, 0xf3, 0x75, 0x49, 0x25, 0x07, 0xd8], true),
            ("8(%r8){1to4}, %ymm17, %ymm9 {%k7}", &[0x62, 0x53, 0xf5, 0x37, 0x25, 0x48, 0x01, 0xd8], true),
            ("(%rdi), %zmm1, %zmm0 {%k1} {z}", &[0x62, 0xf3, 0x75, 0xc9, 0x25, 0x07, 0xd8], false),
            ("(%rdi), %zmm1, %zmm0", &[0x62, 0xf3, 0x75, 0x48, 0x25, 0x07, 0xd8], false),
            ("%zmm2, %zmm1, %zmm0 {%k1}", &[0x62, 0xf3, 0x75, 0x49, 0x25, 0xc2, 0xd8], false),
            ("vpmovsxdq (%rdi), %zmm0 {%k1}", &[0x62, 0xf2, 0x7d, 0x49, 0x25, 0x07], false),
        ];
        for (text, bytes, expected) in cases {
            assert_eq!(is_suspect(bytes), expected, "{text}");
        }
    }
}
