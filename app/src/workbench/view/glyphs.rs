//! Plainer glyphs for fonts and terminals that lack the fine ones. Screens draw the fine ones only.

use ratatui::buffer::Buffer;

use crate::workbench::settings::Glyphs;

pub fn simplify(buffer: &mut Buffer, glyphs: Glyphs) {
    if glyphs == Glyphs::Braille {
        return;
    }
    for cell in buffer.content.iter_mut().filter(|cell| !cell.symbol().is_ascii()) {
        let Some(glyph) = cell.symbol().chars().next() else { continue };
        match (braille_halves(glyph), glyphs) {
            (Some(halves), Glyphs::Ascii) => cell.set_char([' ', '\'', '.', ':'][halves]),
            (Some(halves), _) => cell.set_char([' ', '▀', '▄', '█'][halves]),
            (None, Glyphs::Ascii) => cell.set_char(ascii(glyph)),
            (None, _) => cell,
        };
    }
}

/// One for dots in the upper half, plus two for dots in the lower half.
fn braille_halves(glyph: char) -> Option<usize> {
    const UPPER_DOTS: u32 = 0b0001_1011;
    let dots = u32::from(glyph).checked_sub(0x2800).filter(|dots| *dots < 0x100)?;
    Some(usize::from(dots & UPPER_DOTS != 0) + 2 * usize::from(dots & !UPPER_DOTS != 0))
}

fn ascii(glyph: char) -> char {
    match glyph {
        '╭' | '╮' | '╰' | '╯' | '├' | '└' | '✓' => '+',
        '─' | '–' | '·' => '-',
        '│' | '┊' => '|',
        '━' => '=',
        '┄' | '…' | '░' => '.',
        '▁' | '▂' | '▃' => '_',
        '▄' | '▅' | '▒' => 'o',
        '▆' | '▇' | '█' | '▀' => '#',
        '▓' | '●' | '•' => '*',
        '▌' | '▸' | '→' | '›' => '>',
        '←' | '‹' => '<',
        '↑' | '▲' => '^',
        '↓' => 'v',
        '°' => ' ',
        '◆' => 'C',
        '»' => 'M',
        '↻' => 'R',
        '✕' => 'X',
        '‖' => 'P',
        '■' => 'S',
        '⚑' => 'D',
        _ => '?',
    }
}
