package value

import (
	"cmp"
	"slices"
	"strings"
)

// Hidden is shown in place of a secret.
const Hidden = "[secret]"

// IsSecret reports whether v itself is a secret.
func IsSecret(v any) bool { return Sig(v) == SigSecret }

// HasSecret reports whether any part of v is secret.
func HasSecret(v any) bool { return Any(v, IsSecret) }

// Secret marks v as secret.
func Secret(v any) any {
	if IsSecret(v) {
		return v
	}
	return Map{SigKey: SigSecret, "value": v}
}

// Reveal takes the mark off v, though not off its parts, and reports whether it had one.
func Reveal(v any) (plain any, secret bool) {
	for IsSecret(v) {
		v, secret = v.(Map)["value"], true
	}
	return v, secret
}

// RevealAll takes the marks off every property, to any depth.
func RevealAll(m Map) Map {
	return RewriteMap(m, func(v any) any {
		v, _ = Reveal(v)
		return v
	})
}

// HideAll replaces every secret by Hidden.
func HideAll(m Map) Map {
	return RewriteMap(m, func(v any) any {
		if IsSecret(v) {
			return Hidden
		}
		return v
	})
}

// MarkLike marks the answer of a provider that knows nothing of secrets: each
// property is secret if the one of the same name that it was sent holds a secret.
func MarkLike(answer, sent Map) Map {
	if !HasSecret(sent) || answer == nil {
		return answer
	}
	out := With(answer, nil)
	for k, v := range answer {
		inner, isObject := Object(v)
		innerSent, sentObject := Object(sent[k])
		if isObject && sentObject {
			out[k] = MarkLike(inner, innerSent)
		} else if HasSecret(sent[k]) {
			out[k] = Secret(v)
		}
	}
	return out
}

// shortestHidden keeps a secret such as "on" from riddling every message.
const shortestHidden = 3

// Secrets lists the secret strings of the values, longest first.
func Secrets(values ...any) []string {
	var secrets []string
	collect := func(v any) bool {
		if s, ok := v.(string); ok && len(s) >= shortestHidden && s != SigSecret && s != Unknown {
			secrets = append(secrets, s)
			// Output is relayed line by line.
			if strings.Contains(s, "\n") {
				secrets = append(secrets, slices.DeleteFunc(strings.Split(s, "\n"), func(l string) bool { return len(l) < 8 })...)
			}
		}
		return false
	}
	Any(values, func(v any) bool { return IsSecret(v) && Any(v, collect) })
	slices.SortFunc(secrets, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	return secrets
}

// Redactor returns a function that hides in a text the secret strings of the values.
func Redactor(values ...any) func(string) string {
	secrets := Secrets(values...)
	return func(text string) string {
		for _, s := range secrets {
			text = strings.ReplaceAll(text, s, Hidden)
		}
		return text
	}
}
