package resp

import (
	"slices"
	"strings"
)

// argument is a node of the grammar that COMMAND DOCS gives and redis-cli shows
// as hints. It is derived from a command's syntax, which is written thus:
//
//	WORD             stands for itself
//	word             is a value
//	[a b]            may be left out
//	<a b>            is grouped
//	[A x|B y], A|B   are choices
//	a [a ...]        may be repeated
type argument struct {
	name, kind, token  string
	optional, multiple bool
	parts              []argument
}

func parseSyntax(syntax string) []argument {
	spaced := strings.NewReplacer("[", " [ ", "]", " ] ", "<", " < ", ">", " > ", "|", " | ").Replace(syntax)
	p := syntaxParser{strings.Fields(spaced)}
	return p.sequence(false)
}

type syntaxParser struct{ words []string }

func (p *syntaxParser) peek(ahead int) string {
	if ahead < len(p.words) {
		return p.words[ahead]
	}
	return ""
}

func (p *syntaxParser) take() string {
	word := p.peek(0)
	p.words = p.words[min(1, len(p.words)):]
	return word
}

// group reads the choices up to a closing bracket.
func (p *syntaxParser) group() argument {
	choices := []argument{joinArguments("block", p.sequence(true))}
	for p.take() == "|" {
		choices = append(choices, joinArguments("block", p.sequence(true)))
	}
	return joinArguments("oneof", choices)
}

func (p *syntaxParser) sequence(bracketed bool) (list []argument) {
	for !slices.Contains([]string{"", "]", ">", "|"}, p.peek(0)) {
		switch word := p.take(); word {
		case "[", "<":
			group := p.group()
			group.optional = word == "["
			list = appendSyntaxGroup(list, group)
		case "...":
			list = []argument{joinArguments("block", list)}
			list[0].multiple = true
		default:
			// In brackets a bar parts whole sequences, unless it follows a keyword
			// that follows a keyword, as in [AGGREGATE SUM|MIN|MAX].
			choices := []argument{wordArgument(word)}
			afterKeyword := len(list) > 0 && list[len(list)-1].kind == "pure-token" && choices[0].token != ""
			for p.peek(0) == "|" && (!bracketed || afterKeyword) {
				p.take()
				choices = append(choices, wordArgument(p.take()))
			}
			list = appendSyntaxValue(list, joinArguments("oneof", choices))
		}
	}
	return list
}

// appendSyntaxGroup folds "a [a ...]" into one argument that may be repeated.
func appendSyntaxGroup(list []argument, group argument) []argument {
	width := max(len(group.parts), 1)
	if start := len(list) - width; group.multiple && start >= 0 {
		if once := joinArguments("block", slices.Clone(list[start:])); once.name == group.name && !once.optional {
			if once.multiple = true; width > 1 && once.parts[0].token != "" && group.parts[0].token == "" {
				once.token, once.parts[0].token = once.parts[0].token, ""
			}
			return append(list[:start], once)
		}
	}
	return append(list, group)
}

// appendSyntaxValue makes a keyword the token of the value after it.
func appendSyntaxValue(list []argument, value argument) []argument {
	if last := len(list) - 1; last >= 0 && list[last].kind == "pure-token" && !list[last].optional && value.token == "" {
		value.token, list = list[last].token, list[:last]
	}
	return append(list, value)
}

func wordArgument(word string) argument {
	switch name := strings.ToLower(word); {
	case word == strings.ToUpper(word):
		return argument{name: name, kind: "pure-token", token: word}
	case slices.Contains([]string{"key", "key1", "key2", "newkey", "source", "destination"}, word):
		return argument{name: name, kind: "key"}
	default:
		return argument{name: name, kind: "string"}
	}
}

func joinArguments(kind string, parts []argument) argument {
	if len(parts) == 1 {
		return parts[0]
	}
	var names []string
	for _, part := range parts {
		names = append(names, part.name)
	}
	return argument{name: strings.Join(names, "-"), kind: kind, parts: parts}
}
