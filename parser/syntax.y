/* The parts of CUDA C++ that the translator acts on, in a sea of tokens that it does not.
   A construct that breaks off, as at an #if, is a syntax error: it is dropped, and so left alone. */

%define api.pure full
%define api.prefix {syntax_}
%define api.token.prefix {SYNTAX_}
%define api.value.type {uint32_t}
%param {parser *state}
%expect 0

%code requires {
#include "parser/builders.h"
}

%code {
#define YYMAXDEPTH (16 * MOST_NESTING)
static void syntax_error(parser *state, const char *message) { (void)state, (void)message; }
}

%token END 0
%token NAME CALLED_CUDA_NAME GLOBAL "__global__" ATTRIBUTE NOEXCEPT "noexcept" OTHER
%token LAUNCH_OPEN "<<<" LAUNCH_CLOSE ">>>"
%token DEFINE "#define" INCLUDE "#include" HEADER ONCE "#pragma once" DIRECTIVE

%%

/* A negative yychar means that no token has been read ahead. */
unit:
    %empty
  | unit item  { if (yychar < 0) skip_plain_tokens(state); }
  | unit error { yyerrok; }
  ;

item: kernel | launch | directive | word | bracket | '<' | '>' | ';' | ">>>" | HEADER ;

word: NAME | call | ATTRIBUTE | "noexcept" | OTHER ;
bracket: '(' | ')' | '[' | ']' | '{' | '}' ;

call: CALLED_CUDA_NAME { add_call(state, $1); } ;

directive:
    "#define"         { add_macro(state, $1); }
  | "#include" HEADER { add_include(state, $2); }
  | "#include" word   { state->file->is_anchored = true; }
  | "#pragma once"    { state->file->is_guarded = true; }
  | DIRECTIVE
  ;

/* __global__ void __launch_bounds__(256) name<arguments>(parameters) { */
kernel:
    "__global__" specifiers declarator parentheses trailers kernel_end
    { add_kernel(state, (kernel){$1, $3, $4, $6}); }
  ;

specifiers: %empty | specifiers NAME | specifiers attribute ;
declarator: NAME | NAME template_arguments | CALLED_CUDA_NAME ;
trailers: %empty | trailers "noexcept" | trailers attribute ;
attribute: ATTRIBUTE parentheses ;
kernel_end: '{' | ';' ;

template_arguments: '<' template_items '>' ;
template_items:
    %empty | template_items word | template_items group | template_items template_arguments ;

/* callee<<<configuration>>>(arguments). The callee has gone by, as tokens. */
launch: callee contents ">>>" '(' contents ')' { add_launch(state, $1, $6); } ;
callee: "<<<" { $$ = find_callee(state->file, $1); } ;

parentheses: '(' contents ')' ;
group: parentheses | '[' contents ']' | '{' contents '}' ;
contents: %empty | contents content ;
content: word | group | launch | '<' | '>' | ';' ;
