//! numpy's `.npy` files, streamed as little-endian bytes in C order.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use clferry_compiler::Scalar;
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar, TypeStr, WriteOptions, WriterBuilder};

/// Room for the header of any array of plain numbers.
const MAX_HEADER_BYTES: u64 = 4096;

#[derive(Debug, thiserror::Error)]
pub(crate) enum NpyError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("it is not a regular file")]
    NotAFile,
    #[error("it is not a .npy file; write the array with numpy.save")]
    NotNpy,
    #[error("it is a .npz archive; write the one array with numpy.save")]
    Archive,
    #[error("its header is damaged or cut short")]
    Header,
    #[error("it holds pickled Python objects; convert the array to numbers with astype")]
    Pickled,
    #[error("it holds a structured array; save each field by itself, or a view of it as plain numbers")]
    Structured,
    #[error("it is cut short: its shape needs {needed} bytes of data, and it has {found}")]
    Truncated { needed: u64, found: u64 },
    #[error("it has {0} bytes after its array; write one array to a file")]
    Trailing(u64),
    #[error("it changed after it was first opened")]
    Changed,
}

/// The name of numpy's dtype for a scalar.
pub(crate) fn dtype_name(scalar: Scalar) -> String {
    describe(type_char(scalar), scalar.size()).unwrap_or_default()
}

fn type_char(scalar: Scalar) -> TypeChar {
    match scalar {
        Scalar::Char | Scalar::Short | Scalar::Int | Scalar::Long => TypeChar::Int,
        Scalar::Uchar | Scalar::Ushort | Scalar::Uint | Scalar::Ulong => TypeChar::Uint,
        Scalar::Half | Scalar::Float | Scalar::Double => TypeChar::Float,
    }
}

fn describe(kind: TypeChar, size: u64) -> Option<String> {
    let family = match kind {
        TypeChar::Bool => return Some("bool".to_owned()),
        TypeChar::Int => "int",
        TypeChar::Uint => "uint",
        TypeChar::Float => "float",
        TypeChar::Complex => "complex",
        _ => return None,
    };
    Some(format!("{family}{}", size * 8))
}

/// Starts a `.npy` file. The caller goes on to write the elements, little-endian and in C order.
pub(crate) fn write_header(out: impl Write, scalar: Scalar, shape: &[u64]) -> io::Result<()> {
    let order = if scalar.size() == 1 { '|' } else { '<' };
    let dtype = format!("{order}{}{}", type_char(scalar), scalar.size()).parse().map_err(io::Error::other)?;
    WriteOptions::new_header_only()
        .dtype(DType::Plain(dtype))
        .shape(shape)
        .writer(out)
        .write_header_only()?;
    Ok(())
}

/// A `.npy` file whose header has been read and whose length fits it.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Array {
    path: PathBuf,
    dtype: TypeStr,
    shape: Vec<u64>,
    order: Order,
    offset: u64,
    bytes: u64,
}

impl Array {
    pub fn open(path: &Path) -> Result<Self, NpyError> {
        let metadata = fs::metadata(path)?;
        if !metadata.is_file() {
            return Err(NpyError::NotAFile);
        }
        let mut start = Vec::new();
        File::open(path)?.take(MAX_HEADER_BYTES).read_to_end(&mut start)?;
        screen(&start)?;
        let mut rest = start.as_slice();
        let header = NpyHeader::from_reader(&mut rest).map_err(|_| NpyError::Header)?;
        if header.uses_pickled_array() {
            return Err(NpyError::Pickled);
        }
        let DType::Plain(dtype) = header.dtype() else { return Err(NpyError::Structured) };
        let offset = (start.len() - rest.len()) as u64;
        let needed = header.len().saturating_mul(dtype.num_bytes().ok_or(NpyError::Header)? as u64);
        match metadata.len().saturating_sub(offset) {
            found if found < needed => Err(NpyError::Truncated { needed, found }),
            found if found > needed => Err(NpyError::Trailing(found - needed)),
            bytes => {
                let (shape, order) = (header.shape().to_vec(), header.order());
                Ok(Self { path: path.to_owned(), dtype, shape, order, offset, bytes })
            }
        }
    }

    pub fn shape(&self) -> &[u64] {
        &self.shape
    }

    pub fn scalar(&self) -> Option<Scalar> {
        let dtype = (self.dtype.type_char(), self.dtype.size_field());
        Scalar::ALL.into_iter().find(|&scalar| (type_char(scalar), scalar.size()) == dtype)
    }

    pub fn dtype_name(&self) -> String {
        describe(self.dtype.type_char(), self.dtype.size_field()).unwrap_or_else(|| self.dtype.to_string())
    }

    pub fn reader(&self) -> Result<Reader, NpyError> {
        if Self::open(&self.path)? != *self {
            return Err(NpyError::Changed);
        }
        let mut file = File::open(&self.path)?;
        file.seek(SeekFrom::Start(self.offset))?;
        let size = self.dtype.num_bytes().ok_or(NpyError::Header)?.max(1);
        let source = if self.order == Order::Fortran && self.shape.len() > 1 {
            let mut data = zeros(self.bytes)?;
            file.read_exact(&mut data)?;
            Source::Fortran(Transposer::new(data, &self.shape, size))
        } else {
            Source::InOrder(file)
        };
        Ok(Reader { source, size, big_endian: self.dtype.endianness() == Endianness::Big })
    }

    pub fn read_all(&self) -> Result<Vec<u8>, NpyError> {
        let mut data = zeros(self.bytes)?;
        self.reader()?.fill(&mut data)?;
        Ok(data)
    }
}

/// Refuses what npyz would misname, overflow on or recurse into without a bound.
fn screen(start: &[u8]) -> Result<(), NpyError> {
    let text = match start {
        [0x93, b'N', b'U', b'M', b'P', b'Y', 1, _, _, _, rest @ ..]
        | [0x93, b'N', b'U', b'M', b'P', b'Y', _, _, _, _, _, _, rest @ ..] => rest,
        [0x93, ..] => return Err(NpyError::Header),
        [b'P', b'K', 3, 4, ..] => return Err(NpyError::Archive),
        [0x80, 2..=5, ..] => return Err(NpyError::Pickled),
        _ => return Err(NpyError::NotNpy),
    };
    let text = String::from_utf8_lossy(text);
    let text = text.lines().next().unwrap_or_default();
    if text.contains("[(") {
        return Err(NpyError::Structured);
    }
    let mut numbers = text.split(|c: char| !c.is_ascii_digit()).filter(|digits| !digits.is_empty());
    let size = numbers.try_fold(8_u64, |size, digits| size.checked_mul(digits.parse::<u64>().ok()?.max(1)));
    if size.is_none() || text.matches(['(', '[', '{']).count() > 3 {
        return Err(NpyError::Header);
    }
    Ok(())
}

fn zeros(bytes: u64) -> io::Result<Vec<u8>> {
    let mut data = Vec::new();
    data.try_reserve_exact(bytes as usize)?;
    data.resize(bytes as usize, 0);
    Ok(data)
}

pub(crate) struct Reader {
    source: Source,
    size: usize,
    big_endian: bool,
}

enum Source {
    InOrder(File),
    Fortran(Transposer),
}

impl Reader {
    /// Fills `block`, which holds whole elements, with the next ones.
    pub fn fill(&mut self, block: &mut [u8]) -> Result<(), NpyError> {
        match &mut self.source {
            Source::InOrder(file) => file.read_exact(block)?,
            Source::Fortran(transposer) => transposer.fill(block, self.size),
        }
        if self.big_endian {
            block.chunks_exact_mut(self.size).for_each(<[u8]>::reverse);
        }
        Ok(())
    }
}

/// Walks a Fortran-ordered array in C order.
struct Transposer {
    data: Vec<u8>,
    axes: Vec<Axis>,
    offset: usize,
}

struct Axis {
    at: usize,
    length: usize,
    stride: usize,
}

impl Transposer {
    fn new(data: Vec<u8>, shape: &[u64], mut stride: usize) -> Self {
        let axes = shape.iter().map(|&length| {
            let axis = Axis { at: 0, length: length as usize, stride };
            stride *= axis.length;
            axis
        });
        Self { data, axes: axes.collect(), offset: 0 }
    }

    fn fill(&mut self, block: &mut [u8], size: usize) {
        for element in block.chunks_exact_mut(size) {
            element.copy_from_slice(&self.data[self.offset..][..size]);
            for axis in self.axes.iter_mut().rev() {
                axis.at += 1;
                self.offset += axis.stride;
                if axis.at < axis.length {
                    break;
                }
                axis.at = 0;
                self.offset -= axis.length * axis.stride;
            }
        }
    }
}
