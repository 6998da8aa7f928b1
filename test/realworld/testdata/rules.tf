resource "aws_security_group" "group" {
  count = 3
  name  = "group-${count.index}"
}

resource "aws_security_group_rule" "rule" {
  count             = 12
  security_group_id = aws_security_group.group[floor(count.index / 4)].id
  type              = "ingress"
  protocol          = "tcp"
  from_port         = 8000 + count.index
  to_port           = 8000 + count.index
  cidr_blocks       = ["10.0.0.0/8"]
}
