//! Seeded damage to bytes and to text.

use fastrand::Rng;

/// Where arithmetic overflows, or a count would size an allocation.
const EDGES: [i128; 20] = [
    0,
    1,
    2,
    3,
    -1,
    65,
    255,
    65_535,
    1 << 27,
    i32::MAX as i128,
    i32::MIN as i128,
    u32::MAX as i128,
    1 << 32,
    1 << 47,
    1 << 62,
    i64::MAX as i128,
    i64::MIN as i128,
    1 << 63,
    u64::MAX as i128 - 1,
    u64::MAX as i128,
];

const ODD_WORDS: [&str; 10] = ["", "é", "\u{1f600}", "\0", "\"", "\\", "\n", "-", "1e308", "../"];

/// Enough to overflow a stack, if each takes a frame.
const REPETITIONS: usize = 20_000;

pub struct Mutator {
    pub(crate) rng: Rng,
    edits: Vec<String>,
}

impl Mutator {
    pub(crate) fn new(seed: u64) -> Self {
        Self { rng: Rng::with_seed(seed), edits: Vec::new() }
    }

    pub fn below(&mut self, end: usize) -> usize {
        self.rng.usize(..end)
    }

    pub fn pick<'a, T>(&mut self, among: &'a [T]) -> &'a T {
        &among[self.below(among.len())]
    }

    pub fn bytes(&mut self, bytes: &mut Vec<u8>) {
        for _ in 0..self.edit_count() {
            let at = self.below(bytes.len() + 1);
            let width = *self.pick(&[1, 1, 4, 8]);
            let (removed, new) = match self.below(8) {
                0 => (bytes.len(), Vec::new()),
                1 => (width, Vec::new()),
                2 => (0, vec![self.rng.u8(..); width]),
                3 => (1, varint(self.edge() as u64)),
                4 | 5 => (width, self.edge().to_le_bytes()[..width].to_vec()),
                _ => (1, vec![bytes.get(at).unwrap_or(&0) ^ (1 << self.below(8))]),
            };
            self.note(format!("{removed} bytes at {at} = {new:?}"));
            bytes.splice(at..bytes.len().min(at + removed), new);
        }
    }

    /// Changes whole words, numbers and lines, mostly into others of their kind, so that much still parses.
    pub fn text(&mut self, text: &str) -> String {
        (0..self.edit_count()).fold(text.to_owned(), |text, _| self.edit_text(&text))
    }

    fn edit_text(&mut self, text: &str) -> String {
        let mut pieces = if self.below(6) == 0 { text.split_inclusive('\n').collect() } else { words(text) };
        pieces.push("");
        let visible = Vec::from_iter((0..pieces.len()).filter(|&at| pieces[at] != " "));
        let at = *self.pick(&visible);
        let old = pieces[at];
        let new = match self.below(16) {
            0 => String::new(),
            1 => self.pick(&ODD_WORDS).to_string(),
            2 => [old, *self.pick(&pieces)].concat(),
            3 => {
                let phrase = pieces[at..pieces.len().min(at + 1 + self.below(6))].concat();
                phrase.repeat(REPETITIONS.min(5 * REPETITIONS / phrase.len().max(1)))
            }
            4..10 if old.starts_with(|first: char| first.is_ascii_digit()) => self.edge().to_string(),
            _ => {
                let alike = Vec::from_iter(pieces.iter().filter(|other| kind(other) == kind(old)));
                self.pick(&alike).to_string()
            }
        };
        self.note(format!("{:.40} = {new:.40}", pieces[at..pieces.len().min(at + 8)].concat()));
        pieces[at] = &new;
        pieces.concat()
    }

    pub(crate) fn edge(&mut self) -> i128 {
        *self.pick(&EDGES)
    }

    pub(crate) fn edit_count(&mut self) -> usize {
        *self.pick(&[1, 1, 1, 2, 2, 4])
    }

    pub(crate) fn note(&mut self, edit: String) {
        self.edits.push(edit);
    }

    pub(crate) fn edits(&self) -> String {
        format!("{:?}", self.edits)
    }
}

/// Names and numbers, with each other character by itself.
fn words(mut text: &str) -> Vec<&str> {
    let mut words = Vec::new();
    while let Some(first) = text.chars().next() {
        let end = text.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(text.len());
        let (word, rest) = text.split_at(end.max(first.len_utf8()));
        words.push(word);
        text = rest;
    }
    words
}

/// Tells numbers, names, signs and types such as `i32` apart.
fn kind(word: &str) -> [Option<bool>; 2] {
    [word.bytes().next(), word.bytes().next_back()]
        .map(|end| end.filter(u8::is_ascii_alphanumeric).map(|end| end.is_ascii_digit()))
}

/// As postcard writes a length or an integer.
fn varint(value: u64) -> Vec<u8> {
    match value >> 7 {
        0 => vec![value as u8],
        rest => [vec![value as u8 | 0x80], varint(rest)].concat(),
    }
}
