// Package urn reads and builds the names of Pulumi resources:
// urn:pulumi:<stack>::<project>::<parent types$type>::<name>.
package urn

import "strings"

const (
	prefix    = "urn:pulumi:"
	separator = "::"
	// RootType is the type of the resource that stands for the stack.
	RootType = "pulumi:pulumi:Stack"
	// ProviderPrefix, followed by a package, is the type of a provider resource.
	ProviderPrefix = "pulumi:providers:"
)

// New returns the URN of a resource under a parent, which may be empty.
func New(stack, project, parent, typ, name string) string {
	if chain := qualifiedType(parent); chain != "" && chain != RootType {
		typ = chain + "$" + typ
	}
	return prefix + stack + separator + project + separator + typ + separator + name
}

// Root returns the URN of a stack's own resource.
func Root(stack, project string) string {
	return New(stack, project, "", RootType, project+"-"+stack)
}

// Valid reports whether s has the form of a URN.
func Valid(s string) bool {
	return strings.HasPrefix(s, prefix) && strings.Count(s, separator) >= 3
}

// part returns the i-th of a URN's four parts. Only the last may hold the separator.
func part(urn string, i int) string {
	for range i {
		_, urn, _ = strings.Cut(urn, separator)
	}
	if i < 3 {
		urn, _, _ = strings.Cut(urn, separator)
	}
	return urn
}

func qualifiedType(urn string) string { return part(urn, 2) }

// Stack returns the name of the stack.
func Stack(urn string) string { return strings.TrimPrefix(part(urn, 0), prefix) }

// Project returns the name of the project.
func Project(urn string) string { return part(urn, 1) }

// Name returns the resource's own name.
func Name(urn string) string { return part(urn, 3) }

// Type returns the resource's own type, without those of its parents.
func Type(urn string) string {
	chain := qualifiedType(urn)
	return chain[strings.LastIndexByte(chain, '$')+1:]
}

// IsRoot reports whether a URN names the stack's own resource.
func IsRoot(urn string) bool { return qualifiedType(urn) == RootType }

// IsProvider reports whether a type is that of a provider resource.
func IsProvider(typ string) bool { return strings.HasPrefix(typ, ProviderPrefix) }

// IsDefaultProvider reports whether a URN names a provider that the engine made unasked.
func IsDefaultProvider(urn string) bool {
	name := Name(urn)
	return IsProvider(qualifiedType(urn)) && (name == "default" || strings.HasPrefix(name, "default_"))
}

// Package returns the package of a type or function token. That of a provider's
// type, or of one of its methods, is the package it provides.
func Package(token string) string {
	if pkg, ok := strings.CutPrefix(token, ProviderPrefix); ok {
		pkg, _, _ = strings.Cut(pkg, "/")
		return pkg
	}
	pkg, _, _ := strings.Cut(token, ":")
	return pkg
}

// Reference joins a provider's URN and id into the form in which resources name it.
func Reference(urn, id string) string { return urn + separator + id }

// SplitReference is the inverse of Reference.
func SplitReference(ref string) (urn, id string) {
	i := strings.LastIndex(ref, separator)
	if i < 0 {
		return ref, ""
	}
	return ref[:i], ref[i+len(separator):]
}

// Match reports whether a URN matches a pattern, in which "*" stands for any
// text without a colon and "**" for any text.
func Match(pattern, urn string) bool {
	literal, rest, wild := strings.Cut(pattern, "*")
	urn, ok := strings.CutPrefix(urn, literal)
	if !ok || !wild {
		return ok && urn == ""
	}
	rest, anything := strings.CutPrefix(rest, "*")
	for i := 0; ; i++ {
		if Match(rest, urn[i:]) {
			return true
		}
		if i == len(urn) || urn[i] == ':' && !anything {
			return false
		}
	}
}
