//! A kernel's `printf`: C's conversions, done by the C library, and OpenCL's vectors of them.

// Built code passes raw pointers, and `snprintf` is variadic.
#![allow(unsafe_code)]

use std::ffi::{CString, c_void};
use std::io::{self, Write};
use std::slice;

use clferry_compiler::cpu::{Format, FormatArg, KernelLayout};
use nix::libc::snprintf;

/// One conversion gives no more than this, whatever its width and precision.
const LONGEST_FIELD: usize = 4096;

/// Prints one work-item's text in one piece, on the process's stdout as any driver does.
///
/// # Safety
/// `kernel` points to the [`KernelLayout`] of the calling code, and `args` to what that format says.
pub unsafe extern "C" fn print(kernel: *const c_void, format: u32, args: *const u8) -> i32 {
    // SAFETY: the caller promises it.
    let format = unsafe { &*kernel.cast::<KernelLayout>() }.formats.get(format as usize);
    let text = format.and_then(|format @ Format { bytes, .. }| {
        // SAFETY: the caller promises it. Without arguments, the pointer may be anything.
        let record = if *bytes == 0 { &[] } else { unsafe { slice::from_raw_parts(args, *bytes as usize) } };
        text_of(format, record)
    });
    let mut stdout = io::stdout().lock();
    if text.is_some_and(|text| stdout.write_all(&text).and_then(|()| stdout.flush()).is_ok()) {
        0
    } else {
        -1
    }
}

/// `record` holds the arguments. `None` if the format is malformed or does not suit them.
pub fn text_of(format: &Format, record: &[u8]) -> Option<Vec<u8>> {
    render(&format.text, format.args.iter().map(|arg| lanes(arg, record)))
}

#[derive(Debug, Clone, Copy)]
enum Lane {
    Integer { bits: u64, bytes: u8 },
    Float(f64),
}

fn lanes(arg: &FormatArg, record: &[u8]) -> Vec<Lane> {
    let lane = |stored: &[u8]| {
        let mut bits = [0; 8];
        bits[..stored.len()].copy_from_slice(stored);
        match (u64::from_le_bytes(bits), arg.is_float, arg.lane_bytes) {
            (bits, true, 4) => Lane::Float(f32::from_bits(bits as u32).into()),
            (bits, true, _) => Lane::Float(f64::from_bits(bits)),
            (bits, false, bytes) => Lane::Integer { bits, bytes },
        }
    };
    record[arg.offset as usize..].chunks(arg.lane_bytes.into()).take(arg.lanes.into()).map(lane).collect()
}

fn render(mut format: &str, mut args: impl Iterator<Item = Vec<Lane>>) -> Option<Vec<u8>> {
    let mut out = Vec::new();
    while let Some((text, rest)) = format.split_once('%') {
        out.extend(text.bytes());
        format = rest;
        if let Some(rest) = format.strip_prefix('%') {
            out.push(b'%');
            format = rest;
            continue;
        }
        let conversion = Conversion::take(&mut format, &mut args)?;
        let fields: Option<Vec<_>> = args.next()?.into_iter().map(|lane| conversion.apply(lane)).collect();
        out.extend(fields?.join(&b','));
    }
    out.extend(format.bytes());
    Some(out)
}

/// `[flags][width][.precision][vN][length]letter`
struct Conversion {
    /// Flags, width and precision, as C reads them.
    style: String,
    /// From `hh` and `h`. Otherwise an argument's own size counts.
    most_bytes: u8,
    letter: char,
}

impl Conversion {
    fn take(format: &mut &str, args: &mut impl Iterator<Item = Vec<Lane>>) -> Option<Self> {
        const DIGITS: &str = "0123456789";
        let mut number = |format: &mut &str| match take_all(format, "*") {
            "" => Some(take_all(format, DIGITS).to_owned()),
            _ => match args.next()?[..] {
                [Lane::Integer { bits, .. }] => Some((bits as i32).to_string()),
                _ => None,
            },
        };
        let mut style = take_all(format, "-+ #0").to_owned() + &number(format)?;
        if !take_all(format, ".").is_empty() {
            style.extend(Some(number(format)?).filter(|it| !it.starts_with('-')).map(|it| format!(".{it}")));
        }
        if !take_all(format, "v").is_empty() {
            take_all(format, DIGITS);
        }
        let most_bytes = match take_all(format, "hlzjt") {
            "hh" => 1,
            "h" => 2,
            _ => 8,
        };
        let letter = format.chars().next()?;
        *format = &format[letter.len_utf8()..];
        Some(Self { style, most_bytes, letter })
    }

    fn apply(&self, lane: Lane) -> Option<Vec<u8>> {
        let Self { style, letter, .. } = self;
        let mut field = vec![0u8; LONGEST_FIELD + 1];
        let (into, room) = (field.as_mut_ptr().cast(), field.len());
        let spec = |length: &str| CString::new(format!("%{style}{length}{letter}")).ok();
        // SAFETY: the format is one conversion that takes just the type it is given, and `room` is right.
        let length = unsafe {
            match (lane, letter) {
                (Lane::Float(value), 'a' | 'A' | 'e' | 'E' | 'f' | 'F' | 'g' | 'G') => {
                    snprintf(into, room, spec("")?.as_ptr(), value)
                }
                (Lane::Integer { bits, bytes }, _) => {
                    let spare = 64 - 8 * bytes.min(self.most_bytes);
                    match letter {
                        'd' | 'i' => {
                            snprintf(into, room, spec("ll")?.as_ptr(), (bits << spare) as i64 >> spare)
                        }
                        'o' | 'u' | 'x' | 'X' => {
                            snprintf(into, room, spec("ll")?.as_ptr(), bits << spare >> spare)
                        }
                        'c' => snprintf(into, room, spec("")?.as_ptr(), bits as i32),
                        'p' => snprintf(into, room, spec("")?.as_ptr(), bits as *const c_void),
                        _ => return None,
                    }
                }
                _ => return None,
            }
        };
        field.truncate(usize::try_from(length).ok()?.min(LONGEST_FIELD));
        Some(field)
    }
}

fn take_all<'a>(text: &mut &'a str, among: &str) -> &'a str {
    let taken;
    (taken, *text) = text.split_at(text.find(|c| !among.contains(c)).unwrap_or(text.len()));
    taken
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(format: &str, args: &[&[Lane]]) -> Option<String> {
        render(format, args.iter().map(|lanes| lanes.to_vec())).map(|text| String::from_utf8(text).unwrap())
    }

    fn int(value: i32) -> Lane {
        Lane::Integer { bits: (value as u32).into(), bytes: 4 }
    }

    #[test]
    fn scalars_print_as_in_c_and_vectors_with_commas() {
        let (floats, long) = ([1.0, -2.5].map(Lane::Float), Lane::Integer { bits: u64::MAX, bytes: 8 });
        for (format, args, text) in [
            ("%d %u %hhu é%%", &[&[int(-1)][..]; 3][..], "-1 4294967295 255 é%"),
            ("%ld %#lx", &[&[long], &[long]], "-1 0xffffffffffffffff"),
            ("[%2.2v2hlf] %v2hle", &[&floats, &floats], "[1.00,-2.50] 1.000000e+00,-2.500000e+00"),
            ("%#v2hhx|%-3c|", &[&[int(250), int(1)], &[int(65)]], "0xfa,0x1|A  |"),
            ("%*d|", &[&[int(-4)], &[int(7)]], "7   |"),
        ] {
            assert_eq!(shown(format, args).as_deref(), Some(text));
        }
    }

    #[test]
    fn a_format_that_does_not_suit_its_arguments_prints_nothing() {
        for format in ["%n", "%s", "%f", "%d %d", "%", "%1$d", "%é"] {
            assert_eq!(shown(format, &[&[int(1)]]), None, "{format}");
        }
        assert_eq!(shown("%99999d", &[&[int(1)]]).unwrap().len(), LONGEST_FIELD);
    }
}
