/* PTX's tokens, each with its span in the module's text. While a module is skimmed, a function's
   body or a debug section is one BODY token. A long series of small numbers, each with its comma, is
   one BYTES token: cuRAND's headers alone bring a million of them.

   States: INITIAL; SKIMMING inside such a body. */
%top{
#include "runtime/ptx/grammar.tab.h"
#define YYSTYPE PTX_YYSTYPE
#define YYLTYPE PTX_YYLTYPE
}

%option reentrant bison-bridge bison-locations prefix="ptx_yy" extra-type="ptx_reader *"
%option 8bit full ecs never-interactive nodefault noyywrap nounput noinput warn
%option noyyalloc noyyrealloc noyyfree

%{
#define YY_FATAL_ERROR(message) reader_fail(ptx_yyget_extra(yyscanner), "%s", message)
#define YY_USER_ACTION *yylloc = reader->token = (ptx_span){reader->token.end, reader->token.end + yyleng};
%}

%x SKIMMING

FOLLOWER  [A-Za-z0-9_$]
DOTTED    \.{FOLLOWER}+("::"{FOLLOWER}+)*
HEX       [0-9A-Fa-f]
EXPONENT  [eE][+-]?[0-9]+
STRING    \"([^"\\\n]|\\.)*\"
BYTE      0|[1-9][0-9]{0,2}
COMMENT   "//".*|"/*"([^*]|\*+[^*/])*\*+"/"

%%
  ptx_reader *reader = yyextra;
  if (reader->first_token) {
    int token = reader->first_token;
    reader->first_token = 0;
    *yylloc = reader->token;
    return token;
  }

<*>{COMMENT}      ;
<*>"/*"           reader_fail(reader, "a comment does not end");
[ \t\r\n\f]+      ;

".address_size"   return TOKEN_ADDRESS_SIZE;
".alias"          return TOKEN_ALIAS;
".align"          return TOKEN_ALIGN;
".attribute"      return TOKEN_ATTRIBUTE;
".branchtargets"  return TOKEN_BRANCHTARGETS;
".callprototype"  return TOKEN_CALLPROTOTYPE;
".calltargets"    return TOKEN_CALLTARGETS;
".entry"          return TOKEN_ENTRY;
".file"           return TOKEN_FILE;
".func"           return TOKEN_FUNC;
".loc"            return TOKEN_LOC;
".pragma"         return TOKEN_PRAGMA;
".section"        return TOKEN_SECTION;
".target"         return TOKEN_TARGET;
".version"        return TOKEN_VERSION;
{DOTTED}          return TOKEN_DOTTED;
[A-Za-z_$%]{FOLLOWER}*{DOTTED}*  return TOKEN_WORD;
{STRING}          return TOKEN_STRING;

0[fF]{HEX}{8}     { yylval->number = strtoull(yytext + 2, NULL, 16); return TOKEN_SINGLE; }
0[dD]{HEX}{16}    { yylval->number = strtoull(yytext + 2, NULL, 16); return TOKEN_DOUBLE; }
[0-9]+(\.[0-9]*{EXPONENT}?|{EXPONENT})  { yylval->number = reader_decimal(reader, yytext); return TOKEN_DOUBLE; }
(0[xX]{HEX}+|0[bB][01]+|[0-9]+)U?       { yylval->number = reader_integer(reader, yytext); return TOKEN_INTEGER; }

({BYTE}", "){16,}  return TOKEN_BYTES;

"="               { reader->in_initialiser = true; return '='; }
";"               { reader->in_initialiser = false; return ';'; }
"{"               {
                    if (reader->in_body || reader->in_initialiser) return '{';
                    reader->body_begin = reader->token.begin;
                    reader->brace_depth = 1;
                    BEGIN SKIMMING;
                  }
[-+,:()<>@!|}\[\]]  return yytext[0];
.                 reader_fail(reader, "stray byte 0x%02x", (unsigned char)yytext[0]);

<SKIMMING>{
  [^{}"/]+|{STRING}|[/"]  ;
  "{"             reader->brace_depth++;
  "}"             {
                    if (--reader->brace_depth == 0) {
                      BEGIN INITIAL;
                      yylloc->begin = reader->body_begin;
                      return TOKEN_BODY;
                    }
                  }
  <<EOF>>         reader_fail(reader, "a brace is not closed");
}
%%

// The scanner's memory is scratch, so that reader_fail may leave it behind.
void *yyalloc(yy_size_t bytes, yyscan_t scanner) {
  ptx_reader *reader = yyget_extra(scanner);
  return reader_allocate(reader, &reader->scratch, bytes);
}

// Only a scanner that refills or stacks its buffers would call this.
void *yyrealloc(void *memory, yy_size_t bytes, yyscan_t scanner) {
  return NULL;
}

void yyfree(void *memory, yyscan_t scanner) {}

void reader_parse(ptx_reader *reader, ptx_span text, bool is_body) {
  reader->token = (ptx_span){text.begin, text.begin};
  reader->in_body = is_body;
  reader->first_token = is_body ? TOKEN_START_BODY : TOKEN_START_MODULE;
  yyscan_t scanner;
  if (yylex_init_extra(reader, &scanner)) reader_fail(reader, "out of memory");
  yy_scan_bytes(text.begin, (int)ptx_span_length(text), scanner);
  ptx_yyparse(scanner, reader);
}
