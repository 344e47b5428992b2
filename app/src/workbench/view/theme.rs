//! Colours by their meaning. No colour ever stands alone: a word or a sign goes with it.

use ratatui::style::{Color, Modifier, Style};

use crate::workbench::settings::ThemeName;

#[derive(Debug, Clone, Copy)]
pub struct Theme {
    pub base: Style,
    pub dim: Style,
    pub border: Style,
    pub title: Style,
    pub accent: Style,
    /// Keys, and the selected row's name.
    pub strong: Style,
    /// Moves between devices.
    pub motion: Style,
    pub good: Style,
    pub warn: Style,
    pub bad: Style,
    pub selection: Style,
    pub has_colors: bool,
}

impl Theme {
    pub fn named(name: ThemeName) -> Self {
        use Color::*;
        let (plain, faint) = (Style::new(), Style::new().add_modifier(Modifier::DIM));
        let ink = |index| Style::new().fg(Indexed(index));
        let on = |index| Style::new().bg(Indexed(index));
        match name {
            // No background can be known to suit the terminal's text, so the selection has none.
            ThemeName::Terminal => {
                Self::of(plain, [faint, faint, plain.bold()], [Cyan, Magenta, Green, Yellow, Red])
            }
            ThemeName::Dark => Self::of(
                ink(252).patch(on(234)),
                [ink(245), ink(240), on(237)],
                [75, 177, 114, 221, 203].map(Indexed),
            ),
            ThemeName::Light => Self::of(
                ink(235).patch(on(231)),
                [ink(242), ink(248), on(254)],
                [25, 91, 28, 130, 160].map(Indexed),
            ),
            ThemeName::None => {
                Self { has_colors: false, ..Self::of(plain, [faint, faint, plain.bold()], [Reset; 5]) }
            }
        }
    }

    fn of(base: Style, [dim, border, selection]: [Style; 3], colors: [Color; 5]) -> Self {
        let [accent, motion, good, warn, bad] = colors.map(|color| Style::new().fg(color));
        let (title, strong) = (Style::new().bold(), accent.bold());
        Self {
            base,
            dim,
            border,
            title,
            accent,
            strong,
            motion,
            good,
            warn,
            bad: bad.bold(),
            selection,
            has_colors: true,
        }
    }

    /// For the lines of a chart, from the typical to the worst.
    pub fn series(&self) -> [Style; 3] {
        [self.accent, self.warn, self.motion]
    }
}
