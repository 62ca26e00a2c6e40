//! Follows every name in a formula to the signal that it stands for: through lists, filters,
//! alternatives and loops.

use std::collections::BTreeMap;
use std::sync::Arc;

use minijinja::machinery::ast::{BinOpKind, CallArg, Expr, Filter, Stmt};
use minijinja::machinery::{parse, parse_expr};

use super::check::unknown_name;
use super::formula::Formula;
use super::vocabulary::{Shape, is_by_info_field, known_info_fields};

const TAKE_ONE_ITEM: [&str; 5] = ["first", "last", "min", "max", "random"];
const KEEP_THE_ITEMS: [&str; 8] =
    ["list", "unique", "sort", "reverse", "select", "reject", "selectattr", "rejectattr"];

/// What a name or an expression stands for.
#[derive(Clone)]
pub struct Meaning {
    pub shape: Shape,
    /// It was reached from a signal by dots alone.
    pub is_direct: bool,
}

pub struct WrongName {
    pub word: String,
    pub message: String,
    pub is_direct: bool,
}

impl Meaning {
    pub fn direct(shape: Shape) -> Self {
        Self { shape, is_direct: true }
    }

    fn derived(shape: Shape) -> Self {
        Self { shape, is_direct: false }
    }

    pub fn item(&self) -> Self {
        Self { shape: self.shape.item(), ..*self }
    }
}

/// What the formula gives, and the names in it that lead nowhere.
pub fn follow(
    formula: &Formula,
    names: &BTreeMap<String, Meaning>,
    item: Option<&Meaning>,
) -> (Meaning, Vec<WrongName>) {
    let locals = Vec::from_iter(item.map(|item| ("it".to_owned(), item.clone())));
    let mut follower = Follower { names, locals, wrong: Vec::new() };
    // The formula has been compiled, so it parses.
    let mut meaning = Meaning::derived(Shape::Unknown);
    if !formula.is_expression() {
        follower.statements(parse(&formula.source, "", Default::default()).ok().as_slice());
    } else if let Ok(expression) = parse_expr(&formula.source) {
        meaning = follower.whole(&expression);
    }
    // Which names are undeclared is minijinja's to say, since it knows every way to declare one.
    let is_declared = |root: &&String| names.contains_key(*root) || *root == "it" && item.is_some();
    for root in formula.roots.iter().filter(|root| !is_declared(root)) {
        let known = names.keys().map(String::as_str);
        let message = unknown_name("signal or earlier definition", root, known);
        follower.wrong.push(WrongName { word: root.clone(), message, is_direct: true });
    }
    (meaning, follower.wrong)
}

struct Follower<'a> {
    names: &'a BTreeMap<String, Meaning>,
    /// The variables of loops and of `set`, the innermost last.
    locals: Vec<(String, Meaning)>,
    wrong: Vec<WrongName>,
}

impl Follower<'_> {
    fn statements(&mut self, statements: &[Stmt]) {
        for statement in statements {
            self.statement(statement);
        }
    }

    fn statement(&mut self, statement: &Stmt) {
        match statement {
            Stmt::Template(template) => self.statements(&template.children),
            Stmt::EmitExpr(emit) => _ = self.expression(&emit.expr),
            Stmt::IfCond(condition) => {
                self.expression(&condition.expr);
                self.statements(&condition.true_body);
                self.statements(&condition.false_body);
            }
            Stmt::ForLoop(for_loop) => {
                let outer = self.locals.len();
                let item = self.expression(&for_loop.iter).shape.item();
                self.declare(&for_loop.target, item);
                self.all(&for_loop.filter_expr);
                self.statements(&for_loop.body);
                self.locals.truncate(outer);
                self.statements(&for_loop.else_body);
            }
            Stmt::Set(set) => {
                let shape = self.expression(&set.expr).shape;
                self.declare(&set.target, shape);
            }
            _ => {}
        }
    }

    fn declare(&mut self, target: &Expr, shape: Shape) {
        match target {
            Expr::Var(variable) => self.locals.push((variable.id.into(), Meaning::derived(shape))),
            Expr::List(parts) => self.declare_parts(&parts.items),
            Expr::Tuple(parts) => self.declare_parts(&parts.items),
            _ => {}
        }
    }

    fn declare_parts(&mut self, parts: &[Expr]) {
        for part in parts {
            self.declare(part, Shape::Unknown);
        }
    }

    /// A definition that is only a name, or the first of one, is as direct as that name.
    fn whole(&mut self, expression: &Expr) -> Meaning {
        if let Expr::Filter(filter) = expression
            && let (Some(list), "first") = (&filter.expr, filter.name)
        {
            return self.expression(list).item();
        }
        self.expression(expression)
    }

    fn expression(&mut self, expression: &Expr) -> Meaning {
        let shape = match expression {
            Expr::Var(variable) => return self.variable(variable.id),
            Expr::GetAttr(access) => {
                let owner = self.expression(&access.expr);
                if matches!(&access.expr, Expr::GetAttr(lookup) if is_by_info_field(lookup.name)) {
                    self.expect_info_field(access.name, &owner);
                }
                return self.member(&owner, access.name);
            }
            Expr::GetItem(access) => self.indexed(&access.expr, &access.subscript_expr),
            Expr::Filter(filter) => self.filtered(filter),
            Expr::Slice(slice) => {
                self.all(slice.start.iter().chain(&slice.stop).chain(&slice.step));
                self.expression(&slice.expr).shape
            }
            Expr::BinOp(operation) => match operation.op {
                BinOpKind::ScOr | BinOpKind::Add => {
                    self.any_of([&operation.left, &operation.right])
                }
                _ => self.all([&operation.left, &operation.right]),
            },
            Expr::IfExpr(choice) => {
                self.expression(&choice.test_expr);
                self.any_of([&choice.true_expr].into_iter().chain(&choice.false_expr))
            }
            Expr::List(list) => Shape::List(Arc::new(self.any_of(&list.items))),
            Expr::Tuple(tuple) => self.all(&tuple.items),
            Expr::Map(map) => self.all(map.keys.iter().chain(&map.values)),
            Expr::UnaryOp(operation) => self.all([&operation.expr]),
            Expr::Compare(chain) => {
                self.all([&chain.expr].into_iter().chain(chain.ops.iter().map(|it| &it.expr)))
            }
            Expr::Test(test) => self.all([&test.expr].into_iter().chain(values_of(&test.args))),
            Expr::Call(call) => self.all([&call.expr].into_iter().chain(values_of(&call.args))),
            Expr::Const(_) => Shape::Unknown,
        };
        Meaning::derived(shape)
    }

    /// For parts whose result is a calculation.
    fn all<'e, 's: 'e>(&mut self, parts: impl IntoIterator<Item = &'e Expr<'s>>) -> Shape {
        for part in parts {
            self.expression(part);
        }
        Shape::Unknown
    }

    /// For parts of which any may be the result. A `none` or a `[]` among them has no names.
    fn any_of<'e, 's: 'e>(&mut self, parts: impl IntoIterator<Item = &'e Expr<'s>>) -> Shape {
        let has_names = |part: &&Expr| match part {
            Expr::Const(constant) => !constant.value.is_none(),
            Expr::List(list) => !list.items.is_empty(),
            _ => true,
        };
        let shapes = parts.into_iter().filter(has_names).map(|part| self.expression(part).shape);
        shapes.reduce(Shape::or).unwrap_or(Shape::Unknown)
    }

    fn variable(&self, name: &str) -> Meaning {
        let local = self.locals.iter().rfind(|(local, _)| local == name).map(|(_, it)| it);
        local.or(self.names.get(name)).cloned().unwrap_or(Meaning::derived(Shape::Unknown))
    }

    fn indexed(&mut self, owner: &Expr, index: &Expr) -> Shape {
        self.expression(index);
        match (self.expression(owner).shape, constant_text(index)) {
            (Shape::List(item) | Shape::Lookup(item), _) => Shape::clone(&item),
            (record @ Shape::Record(_), Some(name)) => self.dotted(record, name),
            _ => Shape::Unknown,
        }
    }

    fn filtered(&mut self, filter: &Filter) -> Shape {
        let input = filter.expr.as_ref().map_or(Shape::Unknown, |it| self.expression(it).shape);
        self.all(values_of(&filter.args));
        let attribute = filter.args.iter().enumerate().find_map(|argument| match argument {
            (_, CallArg::Kwarg("attribute", name)) => constant_text(name),
            (0, CallArg::Pos(name)) if filter.name.ends_with("ectattr") => constant_text(name),
            _ => None,
        });
        let part = attribute.map(|path| self.dotted(input.item(), path));
        match (filter.name, part) {
            ("map", Some(part)) => Shape::List(Arc::new(part)),
            ("batch", _) => Shape::List(Arc::new(input)),
            (name, _) if TAKE_ONE_ITEM.contains(&name) => input.item(),
            (name, _) if KEEP_THE_ITEMS.contains(&name) => Shape::List(Arc::new(input.item())),
            _ => Shape::Unknown,
        }
    }

    /// A path in a string, as in `map(attribute='connections.held')`.
    fn dotted(&mut self, owner: Shape, path: &str) -> Shape {
        let mut meaning = Meaning::derived(owner);
        for name in path.split('.') {
            meaning = match name.parse::<usize>() {
                Ok(_) => meaning.item(),
                Err(_) => self.member(&meaning, name),
            };
        }
        meaning.shape
    }

    fn member(&mut self, owner: &Meaning, name: &str) -> Meaning {
        let message = match &owner.shape {
            Shape::Unknown => return owner.clone(),
            Shape::Lookup(entry) => return Meaning { shape: Shape::clone(entry), ..*owner },
            Shape::Record(members) => match members.get(name) {
                Some(member) => return Meaning { shape: member.shape.clone(), ..*owner },
                None => unknown_name("name", name, members.keys().map(String::as_str)),
            },
            Shape::List(_) | Shape::Plain => {
                format!("what comes before `{name}` has no named parts")
            }
        };
        self.wrong.push(WrongName { word: name.to_owned(), message, is_direct: owner.is_direct });
        Meaning::derived(Shape::Unknown)
    }

    fn expect_info_field(&mut self, field: &str, lookup: &Meaning) {
        let is_known = field.starts_with("errorstat_") || known_info_fields().any(|it| it == field);
        if !is_known && matches!(lookup.shape, Shape::Lookup(_) | Shape::Unknown) {
            let unknown = unknown_name("INFO field", field, known_info_fields());
            self.wrong.push(WrongName {
                word: field.to_owned(),
                message: format!(
                    "{unknown} (for a field that rediag does not know, write ['{field}'])"
                ),
                is_direct: lookup.is_direct,
            });
        }
    }
}

fn values_of<'e, 's>(arguments: &'e [CallArg<'s>]) -> impl Iterator<Item = &'e Expr<'s>> {
    arguments.iter().map(|argument| match argument {
        CallArg::Pos(value)
        | CallArg::Kwarg(_, value)
        | CallArg::PosSplat(value)
        | CallArg::KwargSplat(value) => value,
    })
}

fn constant_text<'e>(expression: &'e Expr) -> Option<&'e str> {
    let Expr::Const(constant) = expression else { return None };
    constant.value.as_str()
}
