package holder

// fencing is false only in the test that shows what the fence is for.
var fencing = true
