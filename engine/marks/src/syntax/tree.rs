//! The part of clang's `-ast-dump=json` that is the same from clang 14 on.

use serde::Deserialize;

use super::Span;
use super::source::{Source, nesting};

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Node {
    pub id: String,
    pub kind: Kind,
    pub name: String,
    loc: Location,
    range: Range,
    #[serde(rename = "type")]
    spelling: Spelling,
    #[serde(alias = "array_filler")]
    pub inner: Vec<Node>,
    pub storage_class: String,
    pub tls: Option<String>,
    init: Option<String>,
    pub is_used: bool,
    pub is_implicit: bool,
    pub is_bitfield: bool,
    pub complete_definition: bool,
    pub tag_used: String,
    pub opcode: String,
    pub cast_kind: String,
    pub referenced_decl: Option<Box<Node>>,
    pub referenced_member_decl: String,
    #[serde(rename = "declId", alias = "targetLabelDeclId")]
    pub label: String,
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Deserialize)]
pub enum Kind {
    /// A part that a statement leaves out.
    #[default]
    Absent,
    EnumConstantDecl,
    FieldDecl,
    FunctionDecl,
    ParmVarDecl,
    RecordDecl,
    StaticAssertDecl,
    TypedefDecl,
    VarDecl,
    CleanupAttr,
    AttributedStmt,
    CaseStmt,
    CompoundStmt,
    DeclStmt,
    DefaultStmt,
    DoStmt,
    ForStmt,
    GotoStmt,
    IfStmt,
    LabelStmt,
    NullStmt,
    ReturnStmt,
    SwitchStmt,
    WhileStmt,
    ArraySubscriptExpr,
    BinaryOperator,
    CallExpr,
    CompoundAssignOperator,
    CompoundLiteralExpr,
    ConditionalOperator,
    DeclRefExpr,
    InitListExpr,
    MemberExpr,
    ParenExpr,
    StmtExpr,
    UnaryExprOrTypeTraitExpr,
    UnaryOperator,
    #[serde(rename = "ImplicitCastExpr", alias = "CStyleCastExpr")]
    Cast,
    #[serde(rename = "IntegerLiteral", alias = "FloatingLiteral", alias = "CharacterLiteral")]
    #[serde(alias = "StringLiteral")]
    Literal,
    #[serde(other)]
    Other,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Location {
    offset: usize,
    tok_len: usize,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Range {
    begin: Location,
    end: Location,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spelling {
    qual_type: String,
    desugared_qual_type: Option<String>,
}

impl Node {
    pub fn from_json(json: &[u8]) -> serde_json::Result<Self> {
        let mut reader = serde_json::Deserializer::from_slice(json);
        reader.disable_recursion_limit();
        Self::deserialize(&mut reader)
    }

    pub fn span(&self) -> Span {
        self.range.begin.offset..self.range.end.offset + self.range.end.tok_len
    }

    pub fn start(&self) -> usize {
        self.range.begin.offset
    }

    /// The name that a declaration declares.
    pub fn name_span(&self) -> Span {
        self.loc.offset..self.loc.offset + self.loc.tok_len
    }

    pub fn type_text(&self) -> &str {
        let Spelling { qual_type, desugared_qual_type } = &self.spelling;
        desugared_qual_type.as_ref().filter(|_| qual_type.contains("typeof")).unwrap_or(qual_type)
    }

    /// With the outermost typedefs resolved.
    pub fn plain_type_text(&self) -> &str {
        self.spelling.desugared_qual_type.as_ref().unwrap_or(&self.spelling.qual_type)
    }

    /// This node and all below it, parents first.
    pub fn all(&self) -> impl Iterator<Item = &Self> {
        let mut pending = vec![self];
        std::iter::from_fn(move || pending.pop().inspect(|node| pending.extend(node.inner.iter().rev())))
    }

    pub fn initializer(&self) -> Option<&Self> {
        self.init.as_ref().and(self.inner.first())
    }

    /// Of a function's definition.
    pub fn body(&self) -> Option<&Self> {
        self.inner.iter().find(|it| self.kind == Kind::FunctionDecl && it.kind == Kind::CompoundStmt)
    }

    /// Without parentheses and casts.
    pub fn bare(&self) -> &Self {
        match (self.kind, self.inner.first()) {
            (Kind::ParenExpr | Kind::Cast, Some(operand)) => operand.bare(),
            _ => self,
        }
    }

    /// The declaration that this expression names.
    pub fn named(&self) -> Option<&Self> {
        self.bare().referenced_decl.as_deref()
    }

    /// The function that this call names.
    pub fn callee(&self) -> Option<&str> {
        let function = self.inner.first().filter(|_| self.kind == Kind::CallExpr)?.named()?;
        (function.kind == Kind::FunctionDecl).then_some(&function.name)
    }

    /// The sides of a plain assignment.
    pub fn assignment(&self) -> Option<(&Self, &Self)> {
        match (self.kind, &*self.opcode, &self.inner[..]) {
            (Kind::BinaryOperator, "=", [target, value]) => Some((target, value)),
            _ => None,
        }
    }

    /// Of a statement, with the semicolon that clang leaves out and the pragmas that belong to it.
    pub fn statement_span(&self, source: &Source) -> Span {
        let end = match (self.kind, self.inner.last()) {
            (Kind::CompoundStmt | Kind::DeclStmt | Kind::NullStmt, _) => self.span().end,
            (Kind::IfStmt | Kind::ForStmt | Kind::WhileStmt | Kind::SwitchStmt, Some(last))
            | (Kind::LabelStmt | Kind::CaseStmt | Kind::DefaultStmt | Kind::AttributedStmt, Some(last)) => {
                last.statement_span(source).end
            }
            _ => source.tokens_from(self.span().end).next().map_or(self.span().end, |(token, _)| token.end),
        };
        let start = match self.kind {
            Kind::AttributedStmt => {
                source.tokens(0..self.start()).next_back().map_or(0, |(token, _)| token.end)
            }
            _ => self.start(),
        };
        start..end
    }
}

/// The text with blanks for what would make the tree huge and tells nothing: the bodies of the system's
/// inline functions, and long rows of numbers. Every offset stays.
pub fn abridge(source: &Source) -> Vec<u8> {
    const LONG_ROW: usize = 256;
    let mut text = source.text.clone().into_bytes();
    let (mut depth, mut is_inline, mut is_hidden, mut previous) = (0, false, false, "");
    let mut row: Vec<Span> = Vec::new();
    for (span, token) in source.tokens_from(0) {
        depth += nesting(token);
        is_hidden &= depth > 0;
        if is_hidden {
            text[span.clone()].fill(b' ');
        }
        match (token, depth) {
            ("inline" | "__inline" | "__inline__", 0) => is_inline = true,
            (";" | "}", 0) => is_inline = false,
            ("{", 1) => is_hidden = is_inline && previous == ")" && source.is_system(span.start),
            _ => {}
        }
        let is_number = token.starts_with(|first: char| first.is_ascii_digit());
        if is_number || token == "," || (token == "-" && !row.is_empty()) {
            row.push(span);
        } else {
            let is_comma = |it: &Span| &source.text[it.clone()] == ",";
            let commas = row.iter().position(is_comma).zip(row.iter().rposition(is_comma));
            if let Some((first, last)) = commas.filter(|_| row.len() > LONG_ROW) {
                row[first..last].iter().for_each(|it| text[it.clone()].fill(b' '));
            }
            row.clear();
        }
        previous = token;
    }
    text
}
