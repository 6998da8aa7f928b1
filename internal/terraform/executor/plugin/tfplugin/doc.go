// Package tfplugin holds the messages of the provider protocol that Flotilla
// uses, generated from the definition of version 6.
//
// They serve version 5 too. On the wire it differs only in the names of some
// methods, and in the fields of Schema.Attribute from number 10 on.
package tfplugin

//go:generate go run -C generate . ..
