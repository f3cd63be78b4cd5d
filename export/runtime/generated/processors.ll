@.str = private unnamed_addr constant [18 x i8] c"/proc/self/cgroup\00", align 1
@.str.1 = private unnamed_addr constant [3 x i8] c"re\00", align 1
@.str.2 = private unnamed_addr constant [5 x i8] c",%s,\00", align 1
@.str.3 = private unnamed_addr constant [6 x i8] c",cpu,\00", align 1
@.str.4 = private unnamed_addr constant [20 x i8] c"/sys/fs/cgroup/%s%s\00", align 1
@.str.5 = private unnamed_addr constant [8 x i8] c"cpu.max\00", align 1
@.str.6 = private unnamed_addr constant [17 x i8] c"cpu.cfs_quota_us\00", align 1
@.str.7 = private unnamed_addr constant [18 x i8] c"cpu.cfs_period_us\00", align 1
@.str.8 = private unnamed_addr constant [6 x i8] c"%s/%s\00", align 1
define i64 @kiln_count_processors() local_unnamed_addr {
  %1 = alloca [2 x i64], align 16
  %2 = alloca [2 x i64], align 16
  %3 = alloca [1024 x i8], align 16
  %4 = alloca [128 x i64], align 16
  %5 = alloca [1024 x i8], align 16
  call void @llvm.lifetime.start.p0(i64 1024, ptr nonnull %4)
  call void @llvm.memset.p0.i64(ptr noundef nonnull align 16 dereferenceable(1024) %4, i8 0, i64 1024, i1 false)
  %6 = call i32 @sched_getaffinity(i32 noundef 0, i64 noundef 1024, ptr noundef nonnull %4)
  %7 = icmp eq i32 %6, 0
  br i1 %7, label %8, label %81
8:
  %9 = phi i64 [ %20, %15 ], [ 0, %0 ]
  %10 = phi i64 [ %19, %15 ], [ 0, %0 ]
  %11 = icmp eq i64 %9, 128
  br i1 %11, label %12, label %15
12:
  %13 = call ptr @fopen(ptr noundef nonnull @.str, ptr noundef nonnull @.str.1)
  %14 = icmp eq ptr %13, null
  br i1 %14, label %81, label %21
15:
  %16 = getelementptr inbounds [128 x i64], ptr %4, i64 0, i64 %9
  %17 = load i64, ptr %16, align 8
  %18 = call range(i64 0, 65) i64 @llvm.ctpop.i64(i64 %17)
  %19 = add nuw nsw i64 %18, %10
  %20 = add nuw nsw i64 %9, 1
  br label %8
21:
  call void @llvm.lifetime.start.p0(i64 1024, ptr nonnull %5)
  %22 = getelementptr inbounds i8, ptr %1, i64 8
  br label %23
23:
  %24 = phi i64 [ %80, %79 ], [ %10, %21 ]
  br label %25
25:
  %26 = call ptr @fgets(ptr noundef nonnull %5, i32 noundef 1024, ptr noundef nonnull %13)
  %27 = icmp eq ptr %26, null
  br i1 %27, label %28, label %30
28:
  call void @llvm.lifetime.end.p0(i64 1024, ptr nonnull %5)
  %29 = call i32 @fclose(ptr noundef nonnull %13)
  br label %81
30:
  %31 = call ptr @strchr(ptr noundef nonnull %5, i32 noundef 58)
  %32 = icmp eq ptr %31, null
  br i1 %32, label %36, label %33
33:
  %34 = getelementptr inbounds i8, ptr %31, i64 1
  %35 = call ptr @strchr(ptr noundef nonnull %34, i32 noundef 58)
  br label %36
36:
  %37 = phi ptr [ %34, %33 ], [ null, %30 ]
  %38 = phi ptr [ %35, %33 ], [ null, %30 ]
  %39 = call ptr @strchr(ptr noundef nonnull %5, i32 noundef 10)
  %40 = icmp eq ptr %38, null
  %41 = icmp eq ptr %39, null
  %42 = select i1 %40, i1 true, i1 %41
  br i1 %42, label %25, label %43
43:
  store i8 0, ptr %39, align 1
  %44 = getelementptr inbounds i8, ptr %38, i64 1
  store i8 0, ptr %38, align 1
  call void @llvm.lifetime.start.p0(i64 1024, ptr nonnull %3)
  %45 = call i32 (ptr, i64, ptr, ...) @snprintf(ptr noundef nonnull %3, i64 noundef 1024, ptr noundef nonnull @.str.2, ptr noundef %37)
  %46 = load i8, ptr %37, align 1
  %47 = icmp eq i8 %46, 0
  br i1 %47, label %51, label %48
48:
  %49 = call ptr @strstr(ptr noundef nonnull %3, ptr noundef nonnull @.str.3)
  %50 = icmp eq ptr %49, null
  br i1 %50, label %79, label %51
51:
  br label %52
52:
  %53 = phi i64 [ %77, %76 ], [ %24, %51 ]
  %54 = phi ptr [ %78, %76 ], [ %39, %51 ]
  %55 = icmp eq ptr %54, null
  br i1 %55, label %79, label %56
56:
  store i8 0, ptr %54, align 1
  %57 = call i32 (ptr, i64, ptr, ...) @snprintf(ptr noundef nonnull %3, i64 noundef 1024, ptr noundef nonnull @.str.4, ptr noundef nonnull %37, ptr noundef nonnull %44)
  call void @llvm.lifetime.start.p0(i64 16, ptr nonnull %1)
  call fastcc void @read_numbers(ptr noundef nonnull %3, ptr noundef nonnull @.str.5, ptr noundef nonnull %1)
  %58 = load i64, ptr %1, align 16
  %59 = icmp eq i64 %58, 0
  br i1 %59, label %62, label %60
60:
  %61 = load i64, ptr %22, align 8
  br label %65
62:
  call void @llvm.lifetime.start.p0(i64 16, ptr nonnull %2)
  call fastcc void @read_numbers(ptr noundef nonnull %3, ptr noundef nonnull @.str.6, ptr noundef nonnull %1)
  call fastcc void @read_numbers(ptr noundef nonnull %3, ptr noundef nonnull @.str.7, ptr noundef nonnull %2)
  %63 = load i64, ptr %2, align 16
  call void @llvm.lifetime.end.p0(i64 16, ptr nonnull %2)
  %64 = load i64, ptr %1, align 16
  br label %65
65:
  %66 = phi i64 [ %63, %62 ], [ %61, %60 ]
  %67 = phi i64 [ %64, %62 ], [ %58, %60 ]
  %68 = icmp slt i64 %67, 1
  %69 = icmp slt i64 %66, 1
  %70 = select i1 %68, i1 true, i1 %69
  br i1 %70, label %76, label %71
71:
  %72 = add nsw i64 %67, -1
  %73 = udiv i64 %72, %66
  %74 = add nuw nsw i64 %73, 1
  %75 = call i64 @llvm.smin.i64(i64 %74, i64 %53)
  br label %76
76:
  %77 = phi i64 [ %75, %71 ], [ %53, %65 ]
  call void @llvm.lifetime.end.p0(i64 16, ptr nonnull %1)
  %78 = call ptr @strrchr(ptr noundef nonnull %44, i32 noundef 47)
  br label %52
79:
  %80 = phi i64 [ %24, %48 ], [ %53, %52 ]
  call void @llvm.lifetime.end.p0(i64 1024, ptr nonnull %3)
  br label %23
81:
  %82 = phi i64 [ 1, %0 ], [ %24, %28 ], [ %10, %12 ]
  call void @llvm.lifetime.end.p0(i64 1024, ptr nonnull %4)
  ret i64 %82
}
declare void @llvm.lifetime.start.p0(i64 immarg, ptr nocapture)
declare void @llvm.memset.p0.i64(ptr nocapture writeonly, i8, i64, i1 immarg)
declare i32 @sched_getaffinity(i32 noundef, i64 noundef, ptr noundef) local_unnamed_addr
declare i64 @llvm.ctpop.i64(i64)
declare void @llvm.lifetime.end.p0(i64 immarg, ptr nocapture)
declare ptr @fopen(ptr noundef, ptr noundef) local_unnamed_addr
declare ptr @fgets(ptr noundef, i32 noundef, ptr noundef) local_unnamed_addr
declare i32 @fclose(ptr noundef) local_unnamed_addr
declare ptr @strchr(ptr noundef, i32 noundef) local_unnamed_addr
declare i32 @snprintf(ptr noundef, i64 noundef, ptr noundef, ...) local_unnamed_addr
declare ptr @strstr(ptr noundef, ptr noundef) local_unnamed_addr
declare ptr @strrchr(ptr noundef, i32 noundef) local_unnamed_addr
define internal fastcc void @read_numbers(ptr noundef %0, ptr noundef %1, ptr nocapture noundef writeonly %2) unnamed_addr {
  %4 = alloca [1056 x i8], align 16
  %5 = alloca ptr, align 8
  call void @llvm.lifetime.start.p0(i64 1056, ptr nonnull %4)
  %6 = getelementptr inbounds i8, ptr %2, i64 8
  store i64 0, ptr %6, align 8
  store i64 0, ptr %2, align 8
  %7 = call i32 (ptr, i64, ptr, ...) @snprintf(ptr noundef nonnull %4, i64 noundef 1056, ptr noundef nonnull @.str.8, ptr noundef %0, ptr noundef %1)
  %8 = call ptr @fopen(ptr noundef nonnull %4, ptr noundef nonnull @.str.1)
  %9 = icmp eq ptr %8, null
  br i1 %9, label %25, label %10
10:
  call void @llvm.lifetime.start.p0(i64 8, ptr nonnull %5)
  %11 = call ptr @fgets(ptr noundef nonnull %4, i32 noundef 1056, ptr noundef nonnull %8)
  store ptr %11, ptr %5, align 8
  br label %12
12:
  %13 = phi ptr [ %24, %20 ], [ %11, %10 ]
  %14 = phi i64 [ %23, %20 ], [ 0, %10 ]
  %15 = icmp ult i64 %14, 2
  %16 = icmp ne ptr %13, null
  %17 = select i1 %15, i1 %16, i1 false
  br i1 %17, label %20, label %18
18:
  %19 = call i32 @fclose(ptr noundef nonnull %8)
  call void @llvm.lifetime.end.p0(i64 8, ptr nonnull %5)
  br label %25
20:
  %21 = call i64 @strtol(ptr noundef nonnull %13, ptr noundef nonnull %5, i32 noundef 10)
  %22 = getelementptr inbounds i64, ptr %2, i64 %14
  store i64 %21, ptr %22, align 8
  %23 = add nuw nsw i64 %14, 1
  %24 = load ptr, ptr %5, align 8
  br label %12
25:
  call void @llvm.lifetime.end.p0(i64 1056, ptr nonnull %4)
  ret void
}
declare i64 @strtol(ptr noundef, ptr noundef, i32 noundef) local_unnamed_addr
declare i64 @llvm.smin.i64(i64, i64)
