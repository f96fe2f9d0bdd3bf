# Reads functions.txt and then a library's preprocessed header, and prints a row for each function:
#
#   WRAPPED(name, action, (declarations), (arguments as words), (words as arguments), (parameters))
#   UNWRAPPED(name, HARMLESS | TURNS_OFF | UNKNOWN)
#
# Types are reduced to those that are passed alike, so the rows need none of the library's headers.

BEGIN {
  split("float R_32F double R_64F cuComplex C_32F cuDoubleComplex C_64F __half R_16F " \
        "__nv_bfloat16 R_16BF int R_32I long R_64I", pairs, " ")
  for (i = 1; i in pairs; i += 2) data_types[pairs[i]] = "CUDA_" pairs[i + 1]
}

NR == FNR {
  if (NF == 2 && $1 != "#") {
    actions[++rules] = $1
    patterns[rules] = "^(" $2 ")$"
  }
  next
}

{
  gsub(/__attribute__ *\(\([a-z_]* *(\([^()]*\))?\)\)/, "")
  count = split($0, statements, /[;{}]/)
  for (i = 1; i < count; i++) {
    read_statement(unfinished statements[i])
    unfinished = ""
  }
  unfinished = unfinished statements[count] " "
}

function read_statement(text,    name, action) {
  if (text ~ /^ *typedef .*\*/) read_pointer_type(text)
  if (text !~ "^ *(extern \"C\" +)?(const +)?[A-Za-z_]+[ *]+_*" library "[A-Z][A-Za-z0-9_]* *\\(" ||
      text ~ /^ *(return|typedef) /)
    return
  match(text, /[A-Za-z0-9_]+ *\(/)
  name = substr(text, RSTART, RLENGTH - 1)
  text = substr(text, RSTART + RLENGTH)
  gsub(/ /, "", name)
  sub(/\) *$/, "", text)
  if (seen[name]++) return
  action = action_for(name)
  if (action ~ /^(HARMLESS|TURNS_OFF|UNKNOWN)$/) print "UNWRAPPED(" name ", " action ")"
  else print_wrapped(name, action, text)
}

function read_pointer_type(text) {
  if (!match(text, /\* *[A-Za-z0-9_]+ *(\)|$)/)) return
  text = substr(text, RSTART, RLENGTH)
  gsub(/[* )]/, "", text)
  is_pointer[text] = 1
}

function action_for(name,    rule) {
  sub(/(_v2)?(_64)?$/, "", name)
  for (rule = 1; rule <= rules; rule++)
    if (name ~ patterns[rule]) return actions[rule]
  return "UNKNOWN"
}

function print_wrapped(name, action, text,    list, total, at, comma, declared, packed, unpacked,
                       described) {
  gsub(/cuDoubleComplex +[A-Za-z0-9_]+ *,/, "double real, double imaginary,", text) # as it is passed
  sub(/cuDoubleComplex +[A-Za-z0-9_]+ *$/, "double real, double imaginary", text)
  total = split(text, list, ",")
  for (at = 1; at <= total; at++) {
    read_parameter(list[at])
    declared = declared comma passed_as " a" at
    packed = packed comma (passed_as ~ /^(float|double)$/ ? "word_of_real" : "(int64_t)") "(a" at ")"
    unpacked = unpacked comma "(" passed_as ")" (passed_as ~ /^(float|double)$/ ? "real_of_word" : "")
    unpacked = unpacked "(words[" at - 1 "])"
    described = described comma "{\"" parameter "\", " kind ", " data_type "}"
    comma = ", "
  }
  print "WRAPPED(" name ", " action ", (" declared "), (" packed "), (" unpacked "), (" described "))"
}

# Sets parameter, kind, data_type and passed_as.
function read_parameter(text,    depth, words, total, base) {
  depth = gsub(/\*|\[ *\]/, " ", text)
  total = split(text, words, " ")
  parameter = words[total]
  base = words[1] == "const" ? words[2] : words[1]
  kind = depth == 0 ? "VALUE" : depth > 1 ? "ADDRESSES" : words[1] == "const" ? "INPUT" : "OUTPUT"
  data_type = depth == 1 && base in data_types ? data_types[base] : "NO_TYPE"
  if (!depth && base in is_pointer && base !~ /(Handle|Stream|Generator)_t$/)
    kind = base ~ /Const/ ? "CONSTANT_OBJECT" : "OBJECT"
  if (depth || base in is_pointer) passed_as = "void *"
  else if (base ~ /^(float|double|cuComplex)$/) passed_as = base == "float" ? base : "double"
  else passed_as = text ~ /(^| )(long|u?int64_t|size_t) / ? "int64_t" : "int"
}
