//! The `presets` of a workload file: constants that the value of a param selects.

use super::params;
use crate::document::{Entry, Fault, Node, Spanned};
use crate::workload::params::Params;

/// The params, followed by the constants that they select.
pub(super) fn select(node: &Node, params: &Params) -> Result<Params, Fault> {
    let mut known = params.clone();
    for (selector, presets) in node.entries()? {
        let preset = chosen(selector, presets, params)?;
        if let Some((name, _)) = preset.entries()?.iter().find(|(name, _)| known.get(&name.value).is_some()) {
            let holder = if params.get(&name.value).is_some() { "a param" } else { "another constant" };
            return Err(name.span.fault(format!("`{}` is already the name of {holder}", name.value)));
        }
        known.0.extend(self::params(preset)?.0);
    }
    Ok(known)
}

fn chosen<'a>(selector: &Spanned<String>, presets: &'a Node, params: &Params) -> Result<&'a Node, Fault> {
    let Spanned { value: name, span } = selector;
    let unknown = || span.fault(format!("unknown param `{name}`")).suggest(name, params.names());
    let param = params.get(name).ok_or_else(unknown)?;
    let presets = presets.entries()?;
    let first = presets.first().ok_or_else(|| span.fault(format!("`{name}` needs at least one preset")))?;
    let mut chosen = None;
    for preset @ (label, constants) in presets {
        same_names(preset, first)?;
        let value =
            param.like(&label.value).map_err(|kind| label.span.fault(format!("`{name}` is {kind}")))?;
        if value == *param && chosen.replace(constants).is_some() {
            return Err(label.span.fault(format!("there are two presets for {name}={param}")));
        }
    }
    chosen.ok_or_else(|| {
        let labels = Vec::from_iter(presets.iter().map(|(label, _)| label.value.as_str()));
        span.fault(format!("`{name}` cannot be `{param}`: choose from `{}`", labels.join("`, `")))
    })
}

/// So that a slip shows whichever preset is chosen.
fn same_names(preset: &Entry, other: &Entry) -> Result<(), Fault> {
    for ((label, constants), (model, wanted)) in [(preset, other), (other, preset)] {
        let (has, wanted) = (params(constants)?, params(wanted)?);
        if let Some(name) = wanted.names().find(|name| has.get(name).is_none()) {
            let message = format!("the preset `{}` lacks `{name}`, which `{}` has", label.value, model.value);
            return Err(label.span.fault(message));
        }
    }
    Ok(())
}
