// MLIR's assembly parser and printer, for C.
#include "lib/bridge/bridge.hpp"

#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringSwitch.h>

#include <cstdarg>
#include <cstdio>

using namespace mlir;
using namespace ferrule;

namespace {

SmallString<128> formatText(const char *format, va_list arguments) {
  SmallString<128> text;
  text.resize_for_overwrite(text.capacity());
  va_list again;
  va_copy(again, arguments);
  size_t size = std::max(std::vsnprintf(text.data(), text.size(), format, arguments), 0);
  if (size >= text.size()) {
    text.resize_for_overwrite(size + 1);
    std::vsnprintf(text.data(), text.size(), format, again);
  }
  va_end(again);
  text.truncate(size);
  return text;
}

const char *textOf(StringAttr string) { return string.empty() ? "" : string.data(); }

const char *intern(fr_parser *parser, StringRef text) {
  return textOf(StringAttr::get(parser->text.getContext(), text));
}

// For MLIR's functions that have already emitted an error when they fail.
bool record(fr_parser *parser, ParseResult result) {
  parser->failed |= failed(result);
  return succeeded(result);
}

bool parseArgument(fr_parser *parser, Type type) {
  OpAsmParser::Argument argument;
  if (!record(parser, parser->op->parseArgument(argument, /*allowType=*/!type)))
    return false;
  if (type)
    argument.type = type;
  parser->regionArguments.push_back(argument);
  return true;
}

} // namespace

TrailingType &ferrule::lastTrailingType() {
  static thread_local TrailingType last;
  return last;
}

bool fr_parser::finish(bool parsed) {
  if (!parsed)
    return fr_parser_error(this, "unexpected text");
  if (pendingType)
    return fr_parser_error(this, "unexpected type after an attribute");
  return !failed;
}

MlirContext fr_parser_context(fr_parser *parser) { return wrap(parser->text.getContext()); }

bool fr_parser_error(fr_parser *parser, const char *format, ...) {
  // Whatever follows the first error is a consequence of it.
  if (std::exchange(parser->failed, true))
    return false;
  va_list arguments;
  va_start(arguments, format);
  parser->text.emitError(parser->text.getCurrentLocation(), formatText(format, arguments));
  va_end(arguments);
  return false;
}

bool fr_accept(fr_parser *parser, const char *token) {
  if (parser->pendingType)
    return StringRef(token) == ":" && std::exchange(parser->pendingColon, false);
  auto punctuation = llvm::StringSwitch<ParseResult (AsmParser::*)()>(token)
                         .Case("(", &AsmParser::parseOptionalLParen)
                         .Case(")", &AsmParser::parseOptionalRParen)
                         .Case("[", &AsmParser::parseOptionalLSquare)
                         .Case("]", &AsmParser::parseOptionalRSquare)
                         .Case("{", &AsmParser::parseOptionalLBrace)
                         .Case("}", &AsmParser::parseOptionalRBrace)
                         .Case("<", &AsmParser::parseOptionalLess)
                         .Case(">", &AsmParser::parseOptionalGreater)
                         .Case(",", &AsmParser::parseOptionalComma)
                         .Case(":", &AsmParser::parseOptionalColon)
                         .Case("=", &AsmParser::parseOptionalEqual)
                         .Case("->", &AsmParser::parseOptionalArrow)
                         .Case("+", &AsmParser::parseOptionalPlus)
                         .Case("-", &AsmParser::parseOptionalMinus)
                         .Case("*", &AsmParser::parseOptionalStar)
                         .Case("/", &AsmParser::parseOptionalSlash)
                         .Case("?", &AsmParser::parseOptionalQuestion)
                         .Case("|", &AsmParser::parseOptionalVerticalBar)
                         .Case("...", &AsmParser::parseOptionalEllipsis)
                         .Default(nullptr);
  return succeeded(punctuation ? (parser->text.*punctuation)()
                               : parser->text.parseOptionalKeyword(token));
}

bool fr_parse(fr_parser *parser, const char *token) {
  return fr_accept(parser, token) || fr_parser_error(parser, "expected '%s'", token);
}

bool fr_accept_identifier(fr_parser *parser, const char **out) {
  StringRef word;
  if (parser->pendingType || parser->text.parseOptionalKeyword(&word))
    return false;
  *out = intern(parser, word);
  return true;
}

bool fr_accept_string(fr_parser *parser, const char **out) {
  std::string text;
  if (parser->pendingType || parser->text.parseOptionalString(&text))
    return false;
  *out = intern(parser, text);
  return true;
}

bool fr_parse_symbol_name(fr_parser *parser, const char **out) {
  StringAttr name;
  if (!record(parser, parser->text.parseSymbolName(name)))
    return false;
  *out = textOf(name);
  return true;
}

bool fr_accept_int(fr_parser *parser, int64_t *out) {
  // MLIR would also take `true`, and a minus that no number follows.
  const char *next = parser->text.getCurrentLocation().getPointer();
  if (parser->pendingType || !llvm::isDigit(next[*next == '-' ? 1 : 0]))
    return false;
  APInt value;
  OptionalParseResult result = parser->text.parseOptionalInteger(value);
  if (!result.has_value() || !record(parser, *result))
    return false;
  if (value.getSignificantBits() > 64)
    return fr_parser_error(parser, "%s does not fit in 64 bits",
                           llvm::toString(value, 10, /*Signed=*/true).c_str());
  *out = value.getSExtValue();
  return true;
}

bool fr_parse_int(fr_parser *parser, int64_t *out) {
  return fr_accept_int(parser, out) || fr_parser_error(parser, "expected an integer");
}

bool fr_parse_float(fr_parser *parser, double *out) {
  return record(parser, parser->text.parseFloat(*out));
}

bool fr_parse_type(fr_parser *parser, MlirType *out) {
  Type type = parser->pendingColon ? Type() : std::exchange(parser->pendingType, {});
  if (!type && !record(parser, parser->text.parseType(type)))
    return false;
  *out = wrap(type);
  return true;
}

bool fr_parse_attribute(fr_parser *parser, MlirAttribute *out) {
  Attribute attr;
  lastTrailingType() = {};
  if (!record(parser, parser->text.parseAttribute(attr)))
    return false;
  TrailingType trailing = std::exchange(lastTrailingType(), {});
  if (trailing.after == attr && trailing.type) {
    parser->pendingColon = true;
    parser->pendingType = trailing.type;
  }
  *out = wrap(attr);
  return true;
}

bool fr_parse_dimensions(fr_parser *parser, int64_t sizes[FR_MAX_RANK], size_t *rank) {
  SmallVector<int64_t, FR_MAX_RANK> list;
  if (!record(parser, parser->text.parseDimensionList(list)))
    return false;
  if (list.size() > FR_MAX_RANK)
    return fr_parser_error(parser, "rank %zu is above the limit of %d", list.size(), FR_MAX_RANK);
  llvm::copy(list, sizes);
  *rank = list.size();
  return true;
}

void fr_parser_add_parameter(fr_parser *parser, MlirAttribute parameter) {
  parser->parameters.push_back(unwrap(parameter));
}

bool fr_accept_use(fr_parser *parser, fr_use *out) {
  if (parser->pendingType)
    return false;
  OpAsmParser::UnresolvedOperand use;
  OptionalParseResult result = parser->op->parseOptionalOperand(use);
  if (!result.has_value() || !record(parser, *result))
    return false;
  *out = parser->uses.size();
  parser->uses.push_back(use);
  return true;
}

bool fr_parse_use(fr_parser *parser, fr_use *out) {
  return fr_accept_use(parser, out) || fr_parser_error(parser, "expected a value, such as %%x");
}

bool fr_resolve_use(fr_parser *parser, fr_use use, MlirType type) {
  return record(
      parser, parser->op->resolveOperand(parser->uses[use], unwrap(type), parser->state->operands));
}

bool fr_parse_region_argument(fr_parser *parser, MlirType type) {
  return parseArgument(parser, unwrap(type));
}

bool fr_parse_typed_region_argument(fr_parser *parser) { return parseArgument(parser, {}); }

bool fr_parse_region(fr_parser *parser) {
  Region *region = parser->state->addRegion();
  auto arguments = std::exchange(parser->regionArguments, {});
  bool isolated = parser->state->name.hasTrait<OpTrait::IsIsolatedFromAbove>();
  if (!record(parser, parser->op->parseRegion(*region, arguments, isolated)))
    return false;
  if (region->empty())
    region->emplaceBlock();
  return true;
}

bool fr_parse_successor(fr_parser *parser) {
  Block *block = nullptr;
  if (!record(parser, parser->op->parseSuccessor(block)))
    return false;
  parser->state->addSuccessors(block);
  return true;
}

fr_values fr_bridge_parsed_operands(fr_parser *parser) {
  parser->resolved = wrapAll(parser->state->operands);
  return {parser->resolved.data(), parser->resolved.size()};
}

MlirAttribute fr_bridge_parsed_attributes(fr_parser *parser) {
  // A repeated name is an error that MLIR reports later; a dictionary must not have one.
  NamedAttrList distinct;
  for (NamedAttribute attribute : parser->state->attributes)
    distinct.set(attribute.getName(), attribute.getValue());
  return wrap(distinct.getDictionary(parser->text.getContext()));
}

bool fr_bridge_parsed_op_error(fr_parser *parser, const char *message) {
  emitError(parser->state->location) << parser->state->name.getStringRef() << ": " << message;
  return record(parser, failure());
}

void fr_parser_add_result(fr_parser *parser, MlirType type) {
  parser->state->addTypes(unwrap(type));
}

void fr_parser_add_attribute(fr_parser *parser, const char *name, MlirAttribute value) {
  if (value.ptr)
    parser->state->addAttribute(name, unwrap(value));
}

bool fr_parse_other_attributes(fr_parser *parser, bool with_keyword) {
  if (parser->pendingType)
    return true;
  NamedAttrList &attributes = parser->state->attributes;
  return record(parser, with_keyword ? parser->text.parseOptionalAttrDictWithKeyword(attributes)
                                     : parser->text.parseOptionalAttrDict(attributes));
}

void fr_print(fr_printer *printer, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  if (StringRef(format).contains('%'))
    printer->text.getStream() << formatText(format, arguments);
  else
    printer->text.getStream() << format;
  va_end(arguments);
}

void fr_print_string(fr_printer *printer, const char *text) { printer->text.printString(text); }

void fr_print_symbol_name(fr_printer *printer, const char *name) {
  printer->text.printSymbolName(name);
}

void fr_print_float(fr_printer *printer, double value) { printer->text.printFloat(APFloat(value)); }

void fr_print_type(fr_printer *printer, MlirType type) { printer->text.printType(unwrap(type)); }

void fr_print_attribute(fr_printer *printer, MlirAttribute attr) {
  printer->text.printAttribute(unwrap(attr));
}

void fr_print_value(fr_printer *printer, MlirValue value) {
  printer->op->printOperand(unwrap(value));
}

void fr_print_successor(fr_printer *printer, MlirBlock block) {
  printer->op->printSuccessor(unwrap(block));
}

void fr_print_region_argument(fr_printer *printer, MlirValue argument) {
  printer->op->printRegionArgument(cast<BlockArgument>(unwrap(argument)));
}

void fr_print_region(fr_printer *printer, MlirRegion region) {
  printer->op->printRegion(*unwrap(region), /*printEntryBlockArgs=*/false);
}

void fr_print_other_attributes(fr_printer *printer, MlirOperation op, bool with_keyword) {
  auto declared = llvm::map_to_vector(unwrap(op)->getName().getAttributeNames(),
                                      [](StringAttr name) { return name.getValue(); });
  if (with_keyword)
    printer->op->printOptionalAttrDictWithKeyword(unwrap(op)->getAttrs(), declared);
  else
    printer->op->printOptionalAttrDict(unwrap(op)->getAttrs(), declared);
}
