//go:build realtools

package harness

const realTools = true
