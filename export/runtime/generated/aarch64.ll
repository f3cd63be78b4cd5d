@kiln_futex_call = local_unnamed_addr constant i64 98, align 8
define void @kiln_relax() local_unnamed_addr {
  tail call void asm sideeffect "isb", ""()
  ret void
}
define i64 @kiln_enter_default_floats() local_unnamed_addr {
  %1 = tail call i64 asm sideeffect "mrs $0, fpcr", "=r"()
  %2 = icmp eq i64 %1, 0
  br i1 %2, label %4, label %3
3:
  tail call void asm sideeffect "msr fpcr, $0", "r,~{memory}"(i64 0)
  br label %4
4:
  ret i64 %1
}
define void @kiln_leave_default_floats(i64 noundef %0) local_unnamed_addr {
  %2 = icmp eq i64 %0, 0
  br i1 %2, label %4, label %3
3:
  tail call void asm sideeffect "msr fpcr, $0", "r,~{memory}"(i64 %0)
  br label %4
4:
  ret void
}
define i64 @kiln_feature_word(i64 noundef %0) local_unnamed_addr {
  %2 = icmp eq i64 %0, 0
  %3 = select i1 %2, i64 16, i64 26
  %4 = tail call i64 @getauxval(i64 noundef %3)
  ret i64 %4
}
declare i64 @getauxval(i64 noundef) local_unnamed_addr
