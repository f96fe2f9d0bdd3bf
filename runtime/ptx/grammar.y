/* PTX's syntax. The first token says whether a module is being skimmed or one body read. */
%require "3.6"
%define api.pure full
%define api.prefix {ptx_yy}
%define api.token.prefix {TOKEN_}
%define api.location.type {ptx_span}
%define parse.error detailed
%locations
%expect 0
%param {void *scanner}
%parse-param {ptx_reader *reader}

%code requires {
#include "runtime/ptx/reader.h"
}

%code {
// The stack is never moved to the heap, so that reader_fail may leave it behind.
#define YYINITDEPTH 400
#define YYMAXDEPTH 400
#define YYLLOC_DEFAULT(whole, parts, count)                                                        \
  ((whole).begin = (count) ? YYRHSLOC(parts, 1).begin : YYRHSLOC(parts, 0).end,                    \
   (whole).end = YYRHSLOC(parts, count).end)
#define CONSTANT(of_kind, bits) ((ptx_operand){.kind = (of_kind), .value = (int64_t)(bits)})

int ptx_yylex(PTX_YYSTYPE *value, ptx_span *span, void *scanner);

static void ptx_yyerror(ptx_span *span, void *scanner, ptx_reader *reader, const char *message) {
  reader_fail(reader, "%s", message);
}
}

%union {
  uint64_t number;
  size_t first;
  ptx_operand operand;
  ptx_position position;
}

%token START_MODULE START_BODY
%token WORD "name" DOTTED "directive" STRING "string" BODY "body" BYTES "numbers"
%token ADDRESS_SIZE ".address_size" ALIAS ".alias" ALIGN ".align" ATTRIBUTE ".attribute"
%token BRANCHTARGETS ".branchtargets" CALLPROTOTYPE ".callprototype" CALLTARGETS ".calltargets"
%token ENTRY ".entry" FILE ".file" FUNC ".func" LOC ".loc" PRAGMA ".pragma" SECTION ".section"
%token TARGET ".target" VERSION ".version"
%token <number> INTEGER "integer" SINGLE "float" DOUBLE "double"

%type <number> integer offset dimensions product
%type <first> operands simple_operands pushed pushed_simple
%type <operand> constant simple_operand operand
%type <position> position

%%

start: START_MODULE preamble items | START_BODY block;

preamble:
  ".version" DOUBLE ".target" targets ".address_size" INTEGER {
    module_version(reader, @2);
    if ($6 != 64) reader_fail(reader, "addresses are not of 64 bits");
  };

targets: WORD { module_target(reader, @1); } | targets ',' WORD { module_target(reader, @3); };

items: %empty | items item { reader->attributes = (ptx_attributes){0}; };

item:
  ".file" INTEGER STRING file_details { module_file(reader, $2, @3); }
| ".section" DOTTED BODY
| ".alias" WORD ',' WORD ';' { module_alias(reader, @2, @4); }
| pragma
| attributes variables ';'
| heading ';' { function_end(reader, @1, (ptx_span){0}); }
| heading BODY { function_end(reader, @1, @2); }
| attributes heading ';' { function_end(reader, @2, (ptx_span){0}); }
| attributes heading BODY { function_end(reader, @2, @3); };

file_details: %empty | ',' INTEGER ',' INTEGER;
pragma: ".pragma" strings ';';
strings: STRING | strings ',' STRING;

/* Variables */

attributes: attribute | attributes attribute;

attribute:
  DOTTED { attributes_add(&reader->attributes, @1); }
| ".attribute" '(' DOTTED ')' { attributes_add(&reader->attributes, @3); }
| ".align" INTEGER { if (!reader->attributes.is_pointer) reader->attributes.alignment = $2; };

variables: variable | variables ',' variable;
variable: WORD dimensions initialiser { module_variable(reader, @1, $2, @$); };

dimensions:
  %empty { $$ = 1; }
| dimensions '[' ']' { $$ = variable_dimension(reader, $1, 0); }
| dimensions '[' INTEGER ']' { $$ = variable_dimension(reader, $1, $3); };

initialiser: %empty | '=' initial | '=' '{' initials '}' | '=' '{' '}';
initials: initial | initials ',' initial;

/* NAME(x) is generic(x), and NUMBER(x) takes one byte of an address. */
initial:
  constant { variable_initial_value(reader, $1); }
| BYTES { variable_initial_bytes(reader, @1); } initial
| WORD offset { variable_initial_address(reader, @1, $2, 0); }
| generic WORD ')' offset { variable_initial_address(reader, @2, $4, 0); }
| INTEGER '(' WORD offset ')' { variable_initial_address(reader, @3, $4, $1); }
| INTEGER '(' generic WORD ')' offset ')' { variable_initial_address(reader, @4, $6, $1); };

generic: WORD '(' { if (!span_is(@1, "generic")) reader_fail(reader, "unknown operator"); };

/* Functions */

heading: kind results function_name parameters directives;

kind: ".entry" { function_begin(reader, true); } | ".func" { function_begin(reader, false); };

results: %empty | '(' parameter_list ')' { function_end_parameters(reader, PTX_RESULT); };

function_name: WORD { reader->function.name_text = @1; };

parameters:
  %empty { reader->function.parameter_text = @$; }
| '(' parameter_list ')' {
    function_end_parameters(reader, PTX_PARAMETER);
    reader->function.parameter_text = (ptx_span){@1.end, @3.begin};
  };

parameter_list: %empty | some_parameters;
some_parameters: parameter | some_parameters ',' parameter;
parameter: attributes WORD dimensions { function_parameter(reader, @2, $3, @$); };

directives:
  %empty
| directives pragma
| directives DOTTED { function_directive(reader, @2, 0); }
| directives DOTTED product { function_directive(reader, @2, $3); };

product: INTEGER | product ',' INTEGER { $$ = $1 * $3; };

/* Bodies */

block: open statements '}' { body_close_scope(reader); };
open: '{' { body_open_scope(reader); };
statements: %empty | statements statement { reader->attributes = (ptx_attributes){0}; };

statement:
  block
| ';'
| pragma
| attributes locals ';'
| WORD ':' { body_label(reader, @1); }
| ".loc" position { body_location(reader, $2, NULL); }
| ".loc" position ',' WORD WORD offset ',' WORD position { body_location(reader, $2, &$9); }
| ".branchtargets" simple_operands ';' { body_branch_targets(reader, body_list(reader, PTX_LIST, $2)); }
| ".calltargets" simple_operands ';' { reader->operands.count = $2; }
| ".callprototype" prototype ';'
| instruction ';' { body_instruction(reader, @$); }
| guard instruction ';' { body_instruction(reader, @$); };

locals: local | locals ',' local;

local:
  WORD dimensions { body_declare(reader, @1, $2, @$); }
| WORD '<' INTEGER '>' { body_declare_registers(reader, @1, $3); };

position: INTEGER INTEGER INTEGER { $$ = (ptx_position){$1, $2, $3}; };

/* A call's own arguments say all that its prototype does. */
prototype: %empty | prototype prototype_token;
prototype_token: WORD | DOTTED | INTEGER | ".align" | '(' | ')' | '[' | ']' | ',';

guard: '@' WORD { body_guard(reader, @2, false); } | '@' '!' WORD { body_guard(reader, @3, true); };

instruction: mnemonic | mnemonic operands;
mnemonic: WORD { mnemonic_begin(reader, @1); } | mnemonic DOTTED { mnemonic_add(reader, @2); };

operands: pushed | operands ',' pushed;
pushed: operand { $$ = body_push(reader, $1, @1); };

operand:
  simple_operand
| pushed_simple '|' pushed_simple { (void)$3; $$ = body_list(reader, PTX_PAIR, $1); }
| '(' ')' { $$ = (ptx_operand){.kind = PTX_LIST}; }
| '(' simple_operands ')' { $$ = body_list(reader, PTX_LIST, $2); }
| '[' simple_operands ']' { $$ = body_bracket(reader, $2); };

simple_operands: pushed_simple | simple_operands ',' pushed_simple;
pushed_simple: simple_operand { $$ = body_push(reader, $1, @1); };

simple_operand:
  constant
| WORD offset { $$ = body_name(reader, @1, $2); }
| '!' WORD { $$ = body_name(reader, @2, 0); $$.negated = true; }
| '{' simple_operands '}' { $$ = body_list(reader, PTX_VECTOR, $2); };

constant:
  integer { $$ = CONSTANT(PTX_INTEGER, $1); }
| SINGLE { $$ = CONSTANT(PTX_FLOAT32, $1); }
| DOUBLE { $$ = CONSTANT(PTX_FLOAT64, $1); }
| '-' DOUBLE { $$ = CONSTANT(PTX_FLOAT64, $2 ^ UINT64_C(1) << 63); };

integer: INTEGER | '-' INTEGER { $$ = -$2; };

offset:
  %empty { $$ = 0; }
| offset '+' integer { $$ = $1 + $3; }
| offset '-' INTEGER { $$ = $1 - $3; };
