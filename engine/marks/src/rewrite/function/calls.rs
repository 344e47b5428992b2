//! Makes a call that leads to a mark one that a restart can enter again without repeating anything.
//!
//! On the way back the arguments are dummies, since the callee's parameters are restored, and the conditions
//! that guard the call are taken to hold. All else in the expression is moved behind the call.

use super::{Rewriter, WAY};
use crate::rewrite::facts::is_constant;
use crate::syntax::tree::{Kind, Node};

pub const ENTANGLED: &str = "a restart cannot come back into this call, which leads to a mark; make it a \
                             statement of its own, such as `result = f(x);`";

impl Rewriter<'_, '_> {
    /// `path` leads from a full expression to the call. `preamble` is evaluated just before the call.
    pub(super) fn make_reentrant(&mut self, path: &[&Node], preamble: &str) {
        let [whole, ..] = path else { return };
        let [.., call] = path else { return };
        self.guard_arguments(call);
        self.unit.edits.wrap(call.span(), &format!("({preamble}"), ")");

        let (mut piece, mut has_siblings) = (call.span(), false);
        for (index, pair) in path.windows(2).enumerate().rev() {
            let [parent, child] = pair else { continue };
            let is_child = |node: &Node| std::ptr::eq(node, *child);
            let is_sequence =
                parent.kind == Kind::ConditionalOperator || ["&&", "||", ","].contains(&&*parent.opcode);
            match (parent.kind, &parent.inner[..]) {
                (Kind::ParenExpr | Kind::Cast | Kind::UnaryOperator | Kind::MemberExpr, _) => {}
                (_, [first, ..]) if is_sequence && is_child(first) => {}
                (_, [first, second, ..]) if is_sequence => {
                    if std::mem::take(&mut has_siblings) {
                        self.unit.edits.hoist(piece, child.span(), &format!("clferry_result_{index}"));
                    }
                    let (before, after) = match parent.opcode.as_str() {
                        "," => (format!("({WAY} ? (void)0 : (void)("), "))"),
                        "||" => (format!("(!{WAY} && ("), "))"),
                        _ if is_child(second) => (format!("({WAY} || ("), "))"),
                        _ => (format!("(!{WAY} && ("), "))"),
                    };
                    self.unit.edits.wrap(first.span(), &before, after);
                    piece = parent.span();
                }
                (Kind::BinaryOperator, [target, _]) if parent.opcode == "=" && target.named().is_some() => {}
                (Kind::BinaryOperator | Kind::CompoundAssignOperator, operands)
                | (Kind::CallExpr | Kind::ArraySubscriptExpr, operands) => {
                    has_siblings |= !operands.iter().all(|it| is_child(it) || is_constant(it));
                }
                _ => return self.unit.refuse(call.start(), ENTANGLED),
            }
        }
        if has_siblings {
            self.unit.edits.hoist(piece, whole.span(), "clferry_result");
        }
    }

    fn guard_arguments(&mut self, call: &Node) {
        // The lengths of array parameters are worked out before any parameter is restored.
        let takes_arrays =
            call.inner.first().and_then(Node::named).is_some_and(|it| it.type_text().contains('['));
        for argument in call.inner.iter().skip(1).filter(|argument| !is_constant(argument)) {
            let is_number = self.type_of(argument).is_some_and(|it| it.layers.is_empty() && it.is_scalar());
            let is_integer = !["float", "double"].iter().any(|it| argument.plain_type_text().contains(it));
            match takes_arrays && is_number && is_integer {
                true => self.remember_extent(argument.span()),
                false => self.skip_on_the_way_back(argument),
            }
        }
    }

    pub(super) fn skip_on_the_way_back(&mut self, value: &Node) {
        let dummy = match self.type_of(value) {
            Some(it) if !it.is_scalar() => {
                format!("(__typeof__({})){{0}}", self.unit.source.flat(value.span()))
            }
            // An optimiser may take a null argument for one that cannot happen.
            Some(it) if it.points_to_data() => "(void *)&clferry_frame".to_owned(),
            _ => "0".to_owned(),
        };
        self.unit.edits.wrap(value.span(), &format!("({WAY} ? {dummy} : ("), "))");
    }
}
