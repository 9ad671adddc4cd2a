"""`dsa transfer`: from a source bank to a tested model of the target grid."""
