%struct.Description = type { ptr, i64, i64, ptr, i64, ptr, i64, ptr, i64, ptr, i64, ptr, i64, ptr }
%struct.Pool = type { i8, i8, ptr }
%struct.kiln_options = type { i32, ptr, i64, ptr, ptr, ptr, ptr, ptr, [2 x ptr] }
%struct.Machine = type { ptr, i64, i64, ptr }
%struct.KilnSizeTables = type { i64, i64, ptr, i64, ptr, i64, ptr, i64, ptr }
%struct.KilnSizeVerdict = type { i32, i64, i64, i64 }
%struct.Call = type { ptr, ptr, ptr, ptr }
%struct.Size = type { ptr, i64, i64 }
%struct.Argument = type { ptr, i64, i64 }
%struct.Feature = type { ptr, i64, i64 }
%struct.KilnStep = type { i64, i64, i64, i64 }
%struct.Context = type { ptr, ptr, ptr, ptr, ptr, i64, i64, ptr, ptr, ptr }
%struct.sigset_t = type { [16 x i64] }
%struct.Loop = type { ptr, ptr, i32, i32, [40 x i8], [64 x %struct.Chunk] }
%struct.Chunk = type { i64, i64, [48 x i8] }
%struct.timespec = type { i64, i64 }
%struct.Name = type { ptr }
%struct.KilnFact = type { i64, i64, i64, i64 }
%struct.KilnLimit = type { i64 }
%struct.KilnAccess = type { i64, i64, i64, i64 }
@kiln_message_1.message = internal thread_local global [512 x i8] zeroinitializer, align 16
@.str = private unnamed_addr constant [25 x i8] c"%s: %s is a null pointer\00", align 1
@kiln_description = external constant %struct.Description, align 8
@.str.1 = private unnamed_addr constant [10 x i8] c"constants\00", align 1
@.str.2 = private unnamed_addr constant [7 x i8] c"%s: %s\00", align 1
@.str.3 = private unnamed_addr constant [14 x i8] c"out of memory\00", align 1
@.str.4 = private unnamed_addr constant [6 x i8] c"bytes\00", align 1
@kiln_stop_pool_entry = internal global ptr @kiln_stop_pool, section ".fini_array.00101", align 8
@free_idle_scratch_entry = internal global ptr @free_idle_scratch, section ".fini_array.00101", align 8
@.str.5 = private unnamed_addr constant [4 x i8] c"cpu\00", align 1
@kiln_count_processors.known_quota = internal unnamed_addr global i64 0, align 8
@.str.6 = private unnamed_addr constant [1 x i8] zeroinitializer, align 1
@kiln_pool_1 = weak global %struct.Pool zeroinitializer, align 64
@has_started_workers = internal unnamed_addr global i8 0, align 1
@watch_for_forks_entry = internal global ptr @watch_for_forks, section ".init_array.00101", align 8
@kiln_scratch_1 = weak global ptr null, align 8
@kDefaultOptions = internal constant %struct.kiln_options zeroinitializer, align 8
@default_threads = internal unnamed_addr global i64 0, align 8
@kiln_machine = external local_unnamed_addr constant %struct.Machine, align 8
@.str.7 = private unnamed_addr constant [5 x i8] c"%s%s\00", align 1
@.str.8 = private unnamed_addr constant [3 x i8] c", \00", align 1
@.str.9 = private unnamed_addr constant [96 x i8] c"%s: this kernel was exported for %s, but this machine lacks %s. Export it with another --target\00", align 1
@.str.10 = private unnamed_addr constant [69 x i8] c"%s: the thread count is %d, but must be from 1 to %d, or 0 to choose\00", align 1
@.str.11 = private unnamed_addr constant [42 x i8] c"the options' reserved fields must be zero\00", align 1
@kiln_size_tables = external local_unnamed_addr constant %struct.KilnSizeTables, align 8
@.str.12 = private unnamed_addr constant [53 x i8] c"%s: size %s is %ld, but a size must be from 0 to %ld\00", align 1
@.str.13 = private unnamed_addr constant [46 x i8] c"%s: the sizes are too large: %s overflows i64\00", align 1
@.str.14 = private unnamed_addr constant [50 x i8] c"%s: %s is above the limit of %ld with these sizes\00", align 1
@.str.15 = private unnamed_addr constant [35 x i8] c"%s: %s, the position overflows i64\00", align 1
@.str.16 = private unnamed_addr constant [55 x i8] c"%s: %s, the position reaches %ld and the extent is %ld\00", align 1
@.str.17 = private unnamed_addr constant [6 x i8] c", but\00", align 1
@.str.18 = private unnamed_addr constant [13 x i8] c"%s %s is %ld\00", align 1
@.str.19 = private unnamed_addr constant [5 x i8] c" and\00", align 1
@.str.20 = private unnamed_addr constant [50 x i8] c"%s: %s is larger than any memory with these sizes\00", align 1
@.str.22 = private unnamed_addr constant [45 x i8] c"%s: out of memory: cannot allocate %ld bytes\00", align 1
@.str.23 = private unnamed_addr constant [41 x i8] c"%s: the constants must come from %s_bind\00", align 1
@.str.24 = private unnamed_addr constant [59 x i8] c"%s: these sizes need more memory than the limit of %ld TiB\00", align 1
@.str.25 = private unnamed_addr constant [56 x i8] c"%s: the workspace has %zu bytes, but the call needs %zu\00", align 1
@.str.26 = private unnamed_addr constant [29 x i8] c"%s: output %s overlaps %s %s\00", align 1
@.str.27 = private unnamed_addr constant [6 x i8] c"input\00", align 1
@.str.28 = private unnamed_addr constant [7 x i8] c"output\00", align 1
@.str.29 = private unnamed_addr constant [30 x i8] c"%s: the workspace overlaps %s\00", align 1
@.str.30 = private unnamed_addr constant [23 x i8] c"a loop was interrupted\00", align 1
@.str.31 = private unnamed_addr constant [54 x i8] c"%s: a position that the kernel computed is outside %s\00", align 1
@.str.32 = private unnamed_addr constant [20 x i8] c"%s/proc/self/cgroup\00", align 1
@.str.33 = private unnamed_addr constant [3 x i8] c"re\00", align 1
@.str.34 = private unnamed_addr constant [2 x i8] c"\0A\00", align 1
@.str.35 = private unnamed_addr constant [22 x i8] c"%s/sys/fs/cgroup/%s%s\00", align 1
@.str.36 = private unnamed_addr constant [2 x i8] c",\00", align 1
@.str.37 = private unnamed_addr constant [8 x i8] c"cpu.max\00", align 1
@.str.38 = private unnamed_addr constant [17 x i8] c"cpu.cfs_quota_us\00", align 1
@.str.39 = private unnamed_addr constant [18 x i8] c"cpu.cfs_period_us\00", align 1
@.str.40 = private unnamed_addr constant [6 x i8] c"%s/%s\00", align 1
@start_worker.kFaults = internal unnamed_addr constant [4 x i32] [i32 11, i32 7, i32 4, i32 8], align 16
@.str.41 = private unnamed_addr constant [5 x i8] c"kiln\00", align 1
@llvm.compiler.used = appending global [3 x ptr] [ptr @free_idle_scratch_entry, ptr @kiln_stop_pool_entry, ptr @watch_for_forks_entry], section "llvm.metadata"
define weak ptr @kiln_message_1() local_unnamed_addr {
  %1 = tail call align 16 ptr @llvm.threadlocal.address.p0(ptr align 16 @kiln_message_1.message)
  ret ptr %1
}
declare nonnull ptr @llvm.threadlocal.address.p0(ptr nonnull)
define weak ptr @kiln_last_error() local_unnamed_addr {
  %1 = tail call ptr @kiln_message_1()
  ret ptr %1
}
define void @kiln_release(ptr noundef %0) local_unnamed_addr {
  %2 = icmp eq ptr %0, null
  br i1 %2, label %19, label %3
3:
  %4 = getelementptr inbounds i8, ptr %0, i64 24
  br label %5
5:
  %6 = phi i64 [ %18, %14 ], [ 0, %3 ]
  %7 = load ptr, ptr %0, align 8
  %8 = getelementptr inbounds i8, ptr %7, i64 32
  %9 = load i64, ptr %8, align 8
  %10 = icmp slt i64 %6, %9
  br i1 %10, label %14, label %11
11:
  %12 = getelementptr inbounds i8, ptr %0, i64 16
  %13 = load ptr, ptr %12, align 8
  tail call void @free(ptr noundef %13)
  tail call void @free(ptr noundef nonnull %0)
  br label %19
14:
  %15 = load ptr, ptr %4, align 8
  %16 = getelementptr inbounds ptr, ptr %15, i64 %6
  %17 = load ptr, ptr %16, align 8
  tail call void @free(ptr noundef %17)
  %18 = add nuw nsw i64 %6, 1
  br label %5
19:
  ret void
}
declare void @llvm.lifetime.start.p0(i64 immarg, ptr nocapture)
declare void @llvm.lifetime.end.p0(i64 immarg, ptr nocapture)
declare void @free(ptr noundef) local_unnamed_addr
define i32 @kiln_bind(ptr noundef writeonly %0, ptr noundef %1, ptr noundef %2, ptr noundef %3, ptr noundef %4) local_unnamed_addr {
  %6 = alloca %struct.KilnSizeVerdict, align 8
  %7 = alloca %struct.Call, align 8
  %8 = icmp eq ptr %0, null
  br i1 %8, label %9, label %13
9:
  %10 = tail call ptr @kiln_message_1()
  %11 = load ptr, ptr @kiln_description, align 8
  %12 = tail call i32 (ptr, i64, ptr, ...) @snprintf(ptr noundef %10, i64 noundef 512, ptr noundef nonnull @.str, ptr noundef %11, ptr noundef nonnull @.str.1)
  br label %135
13:
  store ptr null, ptr %0, align 8
  %14 = load i64, ptr getelementptr inbounds (i8, ptr @kiln_description, i64 16), align 8
  %15 = load ptr, ptr getelementptr inbounds (i8, ptr @kiln_description, i64 24), align 8
  %16 = tail call i64 @llvm.smax.i64(i64 %14, i64 0)
  br label %17
17:
  %18 = phi i64 [ 0, %13 ], [ %40, %39 ]
  %19 = icmp eq i64 %18, %16
  br i1 %19, label %20, label %30
20:
  call void @llvm.lifetime.start.p0(i64 32, ptr nonnull %7)
  store ptr %1, ptr %7, align 8
  %21 = getelementptr inbounds i8, ptr %7, i64 8
  store ptr %2, ptr %21, align 8
  %22 = getelementptr inbounds i8, ptr %7, i64 16
  store ptr %3, ptr %22, align 8
  %23 = getelementptr inbounds i8, ptr %7, i64 24
  store ptr %4, ptr %23, align 8
  %24 = call fastcc i32 @begin(ptr noundef nonnull %7, ptr noundef null)
  %25 = icmp eq i32 %24, 0
  br i1 %25, label %26, label %133
26:
  %27 = load i64, ptr getelementptr inbounds (i8, ptr @kiln_description, i64 32), align 8
  %28 = load ptr, ptr getelementptr inbounds (i8, ptr @kiln_description, i64 40), align 8
  %29 = tail call i64 @llvm.smax.i64(i64 %27, i64 0)
  br label %41
30:
  %31 = getelementptr inbounds %struct.Size, ptr %15, i64 %18
  %32 = getelementptr inbounds i8, ptr %31, i64 8
  %33 = load i64, ptr %32, align 8
  %34 = icmp eq i64 %33, 2
  br i1 %34, label %35, label %39
35:
  %36 = getelementptr inbounds i8, ptr %31, i64 16
  %37 = load i64, ptr %36, align 8
  %38 = getelementptr inbounds i64, ptr %2, i64 %18
  store i64 %37, ptr %38, align 8
  br label %39
39:
  %40 = add nuw i64 %18, 1
  br label %17
41:
  %42 = phi i64 [ %52, %51 ], [ 0, %26 ]
  %43 = icmp eq i64 %42, %29
  br i1 %43, label %53, label %44
44:
  %45 = getelementptr inbounds %struct.Argument, ptr %28, i64 %42, i32 1
  %46 = load i64, ptr %45, align 8
  %47 = icmp eq i64 %46, 1
  br i1 %47, label %48, label %51
48:
  %49 = call fastcc i32 @check_array(ptr noundef nonnull %7, i64 noundef %42)
  %50 = icmp eq i32 %49, 0
  br i1 %50, label %51, label %133
51:
  %52 = add nuw i64 %42, 1
  br label %41
53:
  %54 = add nsw i64 %27, %14
  %55 = shl i64 %54, 3
  %56 = add i64 %55, 32
  %57 = tail call ptr @calloc(i64 noundef 1, i64 noundef %56)
  %58 = icmp eq ptr %57, null
  br i1 %58, label %59, label %63
59:
  %60 = tail call ptr @kiln_message_1()
  %61 = load ptr, ptr @kiln_description, align 8
  %62 = tail call i32 (ptr, i64, ptr, ...) @snprintf(ptr noundef %60, i64 noundef 512, ptr noundef nonnull @.str.2, ptr noundef %61, ptr noundef nonnull @.str.3)
  br label %133
63:
  store ptr @kiln_description, ptr %57, align 8
  %64 = getelementptr inbounds i8, ptr %57, i64 32
  %65 = getelementptr inbounds i8, ptr %57, i64 8
  store ptr %64, ptr %65, align 8
  %66 = getelementptr inbounds i64, ptr %64, i64 %14
  %67 = getelementptr inbounds i8, ptr %57, i64 24
  store ptr %66, ptr %67, align 8
  call void @llvm.lifetime.start.p0(i64 32, ptr nonnull %6)
  %68 = load ptr, ptr %21, align 8
  br label %69
69:
  %70 = phi i64 [ 0, %63 ], [ %89, %77 ]
  %71 = phi i64 [ 0, %63 ], [ %88, %77 ]
  %72 = icmp eq i64 %70, %16
  br i1 %72, label %73, label %77
73:
  %74 = load ptr, ptr %22, align 8
  call fastcc void @kiln_check_facts(ptr dead_on_unwind nonnull writable sret(%struct.KilnSizeVerdict) align 8 %6, ptr noundef %74, i64 noundef %71)
  %75 = call fastcc i32 @status_of(ptr noundef nonnull readonly %7, ptr noundef nonnull byval(%struct.KilnSizeVerdict) align 8 %6)
  %76 = icmp eq i32 %75, 0
  br i1 %76, label %90, label %125
77:
  %78 = getelementptr inbounds i64, ptr %68, i64 %70
  %79 = load i64, ptr %78, align 8
  %80 = load ptr, ptr %65, align 8
  %81 = getelementptr inbounds i64, ptr %80, i64 %70
  store i64 %79, ptr %81, align 8
  %82 = getelementptr inbounds %struct.Size, ptr %15, i64 %70, i32 1
  %83 = load i64, ptr %82, align 8
  %84 = icmp eq i64 %83, 2
  %85 = and i64 %70, 63
  %86 = shl nuw i64 1, %85
  %87 = select i1 %84, i64 %86, i64 0
  %88 = or i64 %87, %71
  %89 = add nuw i64 %70, 1
  br label %69
90:
  %91 = call fastcc i32 @check_steps(ptr noundef nonnull readonly %7)
  %92 = icmp eq i32 %91, 0
  br i1 %92, label %127, label %93
93:
  %94 = icmp eq i64 %71, 0
  br i1 %94, label %125, label %95
95:
  %96 = load ptr, ptr %7, align 8
  br label %97
97:
  %98 = phi i64 [ %124, %123 ], [ 0, %95 ]
  %99 = icmp eq i64 %98, %29
  br i1 %99, label %100, label %101
100:
  call void @llvm.lifetime.end.p0(i64 32, ptr nonnull %6)
  br label %130
101:
  %102 = getelementptr inbounds %struct.Argument, ptr %28, i64 %98, i32 1
  %103 = load i64, ptr %102, align 8
  %104 = icmp eq i64 %103, 1
  br i1 %104, label %105, label %123
105:
  %106 = getelementptr inbounds %struct.Argument, ptr %28, i64 %98, i32 2
  %107 = load i64, ptr %106, align 8
  %108 = getelementptr inbounds i64, ptr %74, i64 %107
  %109 = load i64, ptr %108, align 8
  %110 = load ptr, ptr %67, align 8
  %111 = getelementptr inbounds ptr, ptr %110, i64 %98
  %112 = tail call fastcc i32 @allocate(i64 noundef %109, ptr noundef %111)
  %113 = icmp eq i32 %112, 0
  br i1 %113, label %114, label %125
114:
  %115 = icmp sgt i64 %109, 0
  br i1 %115, label %116, label %123
116:
  %117 = load ptr, ptr %67, align 8
  %118 = getelementptr inbounds ptr, ptr %117, i64 %98
  %119 = load ptr, ptr %118, align 8
  %120 = getelementptr inbounds ptr, ptr %96, i64 %98
  %121 = load ptr, ptr %120, align 8
  %122 = tail call ptr @memcpy(ptr noundef %119, ptr noundef %121, i64 noundef %109)
  br label %123
123:
  %124 = add nuw i64 %98, 1
  br label %97
125:
  %126 = phi i32 [ %91, %93 ], [ %75, %73 ], [ %112, %105 ]
  call void @llvm.lifetime.end.p0(i64 32, ptr nonnull %6)
  br label %131
127:
  %128 = call fastcc i32 @pack_into(ptr noundef nonnull %57, ptr noundef nonnull readonly %7)
  call void @llvm.lifetime.end.p0(i64 32, ptr nonnull %6)
  %129 = icmp eq i32 %128, 0
  br i1 %129, label %130, label %131
130:
  store ptr %57, ptr %0, align 8
  br label %133
131:
  %132 = phi i32 [ %126, %125 ], [ %128, %127 ]
  tail call void @kiln_release(ptr noundef nonnull %57)
  br label %133
133:
  %134 = phi i32 [ %24, %20 ], [ 8, %59 ], [ %132, %131 ], [ 0, %130 ], [ %49, %48 ]
  call void @llvm.lifetime.end.p0(i64 32, ptr nonnull %7)
  br label %135
135:
  %136 = phi i32 [ 4, %9 ], [ %134, %133 ]
  ret i32 %136
}
declare i32 @snprintf(ptr noundef, i64 noundef, ptr noundef, ...) local_unnamed_addr
define internal fastcc i32 @begin(ptr nocapture noundef %0, ptr noundef readonly %1) unnamed_addr {
  %3 = alloca %struct.KilnSizeVerdict, align 8
  %4 = alloca [256 x i8], align 16
  %5 = getelementptr inbounds i8, ptr %0, i64 24
  %6 = load ptr, ptr %5, align 8
  %7 = icmp eq ptr %6, null
  br i1 %7, label %8, label %9
8:
  store ptr @kDefaultOptions, ptr %5, align 8
  br label %9
9:
  %10 = phi ptr [ %6, %2 ], [ @kDefaultOptions, %8 ]
  %11 = load atomic i64, ptr @default_threads monotonic, align 8
  %12 = icmp eq i64 %11, 0
  br i1 %12, label %13, label %53
13:
  call void @llvm.lifetime.start.p0(i64 256, ptr nonnull %4)
  call void @llvm.memset.p0.i64(ptr noundef nonnull align 16 dereferenceable(256) %4, i8 0, i64 256, i1 false)
  %14 = load i64, ptr getelementptr inbounds (i8, ptr @kiln_machine, i64 16), align 8
  %15 = load ptr, ptr getelementptr inbounds (i8, ptr @kiln_machine, i64 24), align 8
  %16 = tail call i64 @llvm.smax.i64(i64 %14, i64 0)
  br label %17
17:
  %18 = phi i64 [ 0, %13 ], [ %42, %41 ]
  %19 = icmp eq i64 %18, %16
  br i1 %19, label %20, label %23
20:
  %21 = load i8, ptr %4, align 16
  %22 = icmp eq i8 %21, 0
  br i1 %22, label %43, label %48
23:
  %24 = getelementptr inbounds %struct.Feature, ptr %15, i64 %18
  %25 = getelementptr inbounds i8, ptr %24, i64 8
  %26 = load i64, ptr %25, align 8
  %27 = trunc i64 %26 to i32
  %28 = call i64 @kiln_feature_word(i32 noundef %27)
  %29 = getelementptr inbounds i8, ptr %24, i64 16
  %30 = load i64, ptr %29, align 8
  %31 = and i64 %30, %28
  %32 = icmp eq i64 %31, %30
  br i1 %32, label %41, label %33
33:
  %34 = call i64 @strlen(ptr noundef nonnull %4)
  %35 = getelementptr inbounds i8, ptr %4, i64 %34
  %36 = sub i64 256, %34
  %37 = icmp eq i64 %34, 0
  %38 = select i1 %37, ptr @.str.6, ptr @.str.8
  %39 = load ptr, ptr %24, align 8
  %40 = call i32 (ptr, i64, ptr, ...) @snprintf(ptr noundef nonnull %35, i64 noundef %36, ptr noundef nonnull @.str.7, ptr noundef nonnull %38, ptr noundef %39)
  br label %41
41:
  %42 = add nuw i64 %18, 1
  br label %17
43:
  %44 = call i64 @kiln_count_processors()
  %45 = load i64, ptr getelementptr inbounds (i8, ptr @kiln_machine, i64 8), align 8
  %46 = call i64 @llvm.smin.i64(i64 %44, i64 %45)
  store atomic i64 %46, ptr @default_threads monotonic, align 8
  call void @llvm.lifetime.end.p0(i64 256, ptr nonnull %4)
  %47 = load ptr, ptr %5, align 8
  br label %53
48:
  %49 = call ptr @kiln_message_1()
  %50 = load ptr, ptr @kiln_description, align 8
  %51 = load ptr, ptr @kiln_machine, align 8
  %52 = call i32 (ptr, i64, ptr, ...) @snprintf(ptr noundef %49, i64 noundef 512, ptr noundef nonnull @.str.9, ptr noundef %50, ptr noundef %51, ptr noundef nonnull %4)
  call void @llvm.lifetime.end.p0(i64 256, ptr nonnull %4)
  br label %239
53:
  %54 = phi ptr [ %10, %9 ], [ %47, %43 ]
  %55 = load i32, ptr %54, align 8
  %56 = icmp ult i32 %55, 1025
  br i1 %56, label %57, label %61
57:
  %58 = getelementptr inbounds i8, ptr %54, i64 64
  %59 = load ptr, ptr %58, align 8
  %60 = icmp eq ptr %59, null
  br i1 %60, label %66, label %77
61:
  %62 = call ptr @kiln_message_1()
  %63 = load ptr, ptr @kiln_description, align 8
  %64 = load i32, ptr %54, align 8
  %65 = call i32 (ptr, i64, ptr, ...) @snprintf(ptr noundef %62, i64 noundef 512, ptr noundef nonnull @.str.10, ptr noundef %63, i32 noundef %64, i32 noundef 1024)
  br label %239
66:
  %67 = getelementptr inbounds i8, ptr %54, i64 72
  %68 = load ptr, ptr %67, align 8
  %69 = icmp eq ptr %68, null
  br i1 %69, label %70, label %77
70:
  %71 = load i64, ptr getelementptr inbounds (i8, ptr @kiln_description, i64 16), align 8
  %72 = load ptr, ptr getelementptr inbounds (i8, ptr @kiln_description, i64 24), align 8
  %73 = getelementptr inbounds i8, ptr %0, i64 8
  %74 = icmp ne ptr %1, null
  %75 = getelementptr inbounds i8, ptr %1, i64 8
  %76 = call i64 @llvm.smax.i64(i64 %71, i64 0)
  br label %81
77:
  %78 = call ptr @kiln_message_1()
  %79 = load ptr, ptr @kiln_description, align 8
  %80 = call i32 (ptr, i64, ptr, ...) @snprintf(ptr noundef %78, i64 noundef 512, ptr noundef nonnull @.str.2, ptr noundef %79, ptr noundef nonnull @.str.11)
  br label %239
81:
  %82 = phi i64 [ %238, %237 ], [ 0, %70 ]
  %83 = icmp eq i64 %82, %76
  br i1 %83, label %84, label %216
84:
  call void @llvm.lifetime.start.p0(i64 32, ptr nonnull %3)
  %85 = load ptr, ptr %73, align 8
  %86 = getelementptr inbounds i8, ptr %0, i64 16
  %87 = load ptr, ptr %86, align 8
  %88 = load i64, ptr @kiln_size_tables, align 8
  %89 = getelementptr inbounds i8, ptr %3, i64 8
  %90 = getelementptr inbounds i8, ptr %3, i64 16
  %91 = getelementptr inbounds i8, ptr %3, i64 24
  %92 = call i64 @llvm.smax.i64(i64 %88, i64 0)
  br label %93
93:
  %94 = phi i64 [ 0, %84 ], [ %104, %100 ]
  %95 = icmp eq i64 %94, %92
  br i1 %95, label %96, label %100
96:
  %97 = load i64, ptr getelementptr inbounds (i8, ptr @kiln_size_tables, i64 8), align 8
  %98 = load ptr, ptr getelementptr inbounds (i8, ptr @kiln_size_tables, i64 16), align 8
  %99 = call i64 @llvm.smax.i64(i64 %97, i64 0)
  br label %105
100:
  %101 = getelementptr inbounds i64, ptr %85, i64 %94
  %102 = load i64, ptr %101, align 8
  %103 = icmp ugt i64 %102, 1099511627776
  %104 = add nuw i64 %94, 1
  br i1 %103, label %213, label %93
105:
  %106 = phi i64 [ %212, %209 ], [ 0, %96 ]
  %107 = icmp eq i64 %106, %99
  br i1 %107, label %108, label %109
108:
  store i32 0, ptr %3, align 8
  store i64 0, ptr %89, align 8
  store i64 0, ptr %90, align 8
  store i64 0, ptr %91, align 8
  br label %214
109:
  %110 = getelementptr inbounds %struct.KilnStep, ptr %98, i64 %106
  %111 = load i64, ptr %110, align 8
  %112 = getelementptr inbounds i8, ptr %110, i64 8
  %113 = load i64, ptr %112, align 8
  switch i64 %111, label %117 [
    i64 0, label %209
    i64 1, label %114
  ]
114:
  %115 = getelementptr inbounds i64, ptr %85, i64 %113
  %116 = load i64, ptr %115, align 8
  br label %209
117:
  %118 = getelementptr inbounds i64, ptr %87, i64 %113
  %119 = load i64, ptr %118, align 8
  %120 = getelementptr inbounds i8, ptr %110, i64 16
  %121 = load i64, ptr %120, align 8
  %122 = getelementptr inbounds i64, ptr %87, i64 %121
  %123 = load i64, ptr %122, align 8
  %124 = getelementptr inbounds i8, ptr %110, i64 24
  %125 = load i64, ptr %124, align 8
  %126 = icmp eq i64 %125, 0
  switch i64 %111, label %192 [
    i64 2, label %127
    i64 3, label %130
    i64 4, label %136
    i64 5, label %140
    i64 6, label %144
    i64 17, label %144
    i64 11, label %148
    i64 7, label %153
    i64 8, label %168
    i64 9, label %179
    i64 10, label %181
    i64 12, label %183
    i64 13, label %186
    i64 14, label %188
    i64 15, label %190
  ]
127:
  %128 = icmp eq i64 %119, -9223372036854775808
  %129 = sub i64 0, %119
  br label %194
130:
  %131 = icmp sgt i64 %119, -1
  %132 = select i1 %131, i64 1, i64 -1
  %133 = call { i64, i1 } @llvm.smul.with.overflow.i64(i64 %119, i64 %132)
  %134 = extractvalue { i64, i1 } %133, 1
  %135 = extractvalue { i64, i1 } %133, 0
  br label %194
136:
  %137 = call { i64, i1 } @llvm.sadd.with.overflow.i64(i64 %119, i64 %123)
  %138 = extractvalue { i64, i1 } %137, 1
  %139 = extractvalue { i64, i1 } %137, 0
  br label %194
140:
  %141 = call { i64, i1 } @llvm.ssub.with.overflow.i64(i64 %119, i64 %123)
  %142 = extractvalue { i64, i1 } %141, 1
  %143 = extractvalue { i64, i1 } %141, 0
  br label %194
144:
  %145 = call { i64, i1 } @llvm.smul.with.overflow.i64(i64 %119, i64 %123)
  %146 = extractvalue { i64, i1 } %145, 1
  %147 = extractvalue { i64, i1 } %145, 0
  br label %194
148:
  %149 = and i64 %123, 63
  %150 = shl i64 %119, %149
  %151 = ashr exact i64 %150, %149
  %152 = icmp ne i64 %151, %119
  br label %194
153:
  %154 = add i64 %123, 1
  %155 = icmp ult i64 %154, 2
  br i1 %155, label %156, label %160
156:
  %157 = call { i64, i1 } @llvm.smul.with.overflow.i64(i64 %119, i64 %123)
  %158 = extractvalue { i64, i1 } %157, 1
  %159 = extractvalue { i64, i1 } %157, 0
  br label %194
160:
  %161 = sdiv i64 %119, %123
  %162 = srem i64 %119, %123
  %163 = icmp eq i64 %162, 0
  %164 = xor i64 %123, %119
  %165 = ashr i64 %164, 63
  %166 = select i1 %163, i64 0, i64 %165
  %167 = add i64 %166, %161
  br label %194
168:
  %169 = add i64 %123, 1
  %170 = icmp ult i64 %169, 2
  br i1 %170, label %194, label %171
171:
  %172 = srem i64 %119, %123
  %173 = icmp eq i64 %172, 0
  %174 = xor i64 %123, %119
  %175 = icmp slt i64 %174, 0
  %176 = select i1 %175, i64 %123, i64 0
  %177 = select i1 %173, i64 0, i64 %176
  %178 = add nsw i64 %177, %172
  br label %194
179:
  %180 = call i64 @llvm.smin.i64(i64 %119, i64 %123)
  br label %194
181:
  %182 = call i64 @llvm.smax.i64(i64 %119, i64 %123)
  br label %194
183:
  %184 = and i64 %123, 63
  %185 = ashr i64 %119, %184
  br label %194
186:
  %187 = and i64 %123, %119
  br label %194
188:
  %189 = or i64 %123, %119
  br label %194
190:
  %191 = xor i64 %123, %119
  br label %194
192:
  %193 = xor i64 %119, -1
  br label %194
194:
  %195 = phi i64 [ %193, %192 ], [ %191, %190 ], [ %189, %188 ], [ %187, %186 ], [ %185, %183 ], [ %182, %181 ], [ %180, %179 ], [ %159, %156 ], [ %167, %160 ], [ %150, %148 ], [ %147, %144 ], [ %143, %140 ], [ %139, %136 ], [ %135, %130 ], [ %129, %127 ], [ %178, %171 ], [ 0, %168 ]
  %196 = phi i1 [ false, %192 ], [ false, %190 ], [ false, %188 ], [ false, %186 ], [ false, %183 ], [ false, %181 ], [ false, %179 ], [ %158, %156 ], [ false, %160 ], [ %152, %148 ], [ %146, %144 ], [ %142, %140 ], [ %138, %136 ], [ %134, %130 ], [ %128, %127 ], [ false, %171 ], [ false, %168 ]
  br i1 %126, label %197, label %209
197:
  %198 = icmp eq i64 %111, 17
  br i1 %198, label %199, label %203
199:
  %200 = icmp eq i64 %119, 0
  %201 = icmp eq i64 %123, 0
  %202 = or i1 %200, %201
  br i1 %202, label %209, label %203
203:
  %204 = icmp eq i64 %119, -9223372036854775808
  %205 = or i1 %204, %196
  %206 = icmp eq i64 %123, -9223372036854775808
  %207 = or i1 %206, %205
  %208 = select i1 %207, i64 -9223372036854775808, i64 %195
  br label %209
209:
  %210 = phi i64 [ %116, %114 ], [ %113, %109 ], [ %208, %203 ], [ %195, %199 ], [ %195, %194 ]
  %211 = getelementptr inbounds i64, ptr %87, i64 %106
  store i64 %210, ptr %211, align 8
  %212 = add nuw i64 %106, 1
  br label %105
213:
  store i64 %94, ptr %89, align 8
  store i64 %102, ptr %90, align 8
  store i64 0, ptr %91, align 8
  store i32 1, ptr %3, align 8
  br label %214
214:
  %215 = call fastcc range(i32 0, 9) i32 @status_of(ptr noundef readonly %0, ptr noundef nonnull byval(%struct.KilnSizeVerdict) align 8 %3)
  call void @llvm.lifetime.end.p0(i64 32, ptr nonnull %3)
  br label %239
216:
  %217 = getelementptr inbounds %struct.Size, ptr %72, i64 %82
  %218 = getelementptr inbounds i8, ptr %217, i64 8
  %219 = load i64, ptr %218, align 8
  %220 = icmp eq i64 %219, 0
  br i1 %220, label %221, label %227
221:
  %222 = getelementptr inbounds i8, ptr %217, i64 16
  %223 = load i64, ptr %222, align 8
  %224 = load ptr, ptr %73, align 8
  %225 = getelementptr inbounds i64, ptr %224, i64 %82
  store i64 %223, ptr %225, align 8
  %226 = load i64, ptr %218, align 8
  br label %227
227:
  %228 = phi i64 [ %226, %221 ], [ %219, %216 ]
  %229 = icmp eq i64 %228, 1
  %230 = and i1 %74, %229
  br i1 %230, label %231, label %237
231:
  %232 = load ptr, ptr %75, align 8
  %233 = getelementptr inbounds i64, ptr %232, i64 %82
  %234 = load i64, ptr %233, align 8
  %235 = load ptr, ptr %73, align 8
  %236 = getelementptr inbounds i64, ptr %235, i64 %82
  store i64 %234, ptr %236, align 8
  br label %237
237:
  %238 = add nuw i64 %82, 1
  br label %81
239:
  %240 = phi i32 [ 7, %48 ], [ %215, %214 ], [ 4, %61 ], [ 4, %77 ]
  ret i32 %240
}
define internal fastcc range(i32 0, 9) i32 @check_array(ptr nocapture noundef readonly %0, i64 noundef %1) unnamed_addr {
  %3 = load ptr, ptr getelementptr inbounds (i8, ptr @kiln_description, i64 40), align 8
  %4 = getelementptr inbounds %struct.Argument, ptr %3, i64 %1
  %5 = load ptr, ptr %4, align 8
  %6 = load ptr, ptr %0, align 8
  %7 = getelementptr inbounds ptr, ptr %6, i64 %1
  %8 = load ptr, ptr %7, align 8
  %9 = getelementptr inbounds i8, ptr %0, i64 16
  %10 = load ptr, ptr %9, align 8
  %11 = getelementptr inbounds %struct.Argument, ptr %3, i64 %1, i32 2
  %12 = load i64, ptr %11, align 8
  %13 = getelementptr inbounds i64, ptr %10, i64 %12
  %14 = load i64, ptr %13, align 8
  %15 = icmp eq i64 %14, 0
  br i1 %15, label %27, label %16
16:
  %17 = add i64 %14, -72057594037927937
  %18 = icmp ult i64 %17, 9151314442816847872
  br i1 %18, label %21, label %19
19:
  %20 = icmp eq ptr %8, null
  br i1 %20, label %21, label %27
21:
  %22 = phi ptr [ @.str.20, %16 ], [ @.str, %19 ]
  %23 = phi i32 [ 8, %16 ], [ 4, %19 ]
  %24 = tail call ptr @kiln_message_1()
  %25 = load ptr, ptr @kiln_description, align 8
  %26 = tail call i32 (ptr, i64, ptr, ...) @snprintf(ptr noundef %24, i64 noundef 512, ptr noundef nonnull %22, ptr noundef %25, ptr noundef %5)
  br label %27
27:
  %28 = phi i32 [ 0, %2 ], [ 0, %19 ], [ %23, %21 ]
  ret i32 %28
}
declare ptr @calloc(i64 noundef, i64 noundef) local_unnamed_addr
define i32 @kiln_query_workspace(ptr noundef writeonly %0, ptr noundef %1, ptr noundef %2, ptr noundef %3, ptr noundef %4) local_unnamed_addr {
  %6 = alloca %struct.Call, align 8
  %7 = alloca i64, align 8
  %8 = icmp eq ptr %0, null
  br i1 %8, label %9, label %13
9:
  %10 = tail call ptr @kiln_message_1()
  %11 = load ptr, ptr @kiln_description, align 8
  %12 = tail call i32 (ptr, i64, ptr, ...) @snprintf(ptr noundef %10, i64 noundef 512, ptr noundef nonnull @.str, ptr noundef %11, ptr noundef nonnull @.str.4)
  br label %25
13:
  call void @llvm.lifetime.start.p0(i64 32, ptr nonnull %6)
  store ptr null, ptr %6, align 8
  %14 = getelementptr inbounds i8, ptr %6, i64 8
  store ptr %2, ptr %14, align 8
  %15 = getelementptr inbounds i8, ptr %6, i64 16
  store ptr %3, ptr %15, align 8
  %16 = getelementptr inbounds i8, ptr %6, i64 24
  store ptr %4, ptr %16, align 8
  call void @llvm.lifetime.start.p0(i64 8, ptr nonnull %7)
  store i64 0, ptr %7, align 8
  %17 = call fastcc i32 @begin_call(ptr noundef nonnull %6, ptr noundef %1, ptr noundef nonnull %7)
  %18 = icmp eq i32 %17, 0
  br i1 %18, label %19, label %24
19:
  %20 = load i64, ptr %7, align 8
  %21 = icmp eq i64 %20, 0
  %22 = add i64 %20, 63
  %23 = select i1 %21, i64 0, i64 %22
  store i64 %23, ptr %0, align 8
  br label %24
24:
  call void @llvm.lifetime.end.p0(i64 8, ptr nonnull %7)
  call void @llvm.lifetime.end.p0(i64 32, ptr nonnull %6)
  br label %25
25:
  %26 = phi i32 [ 4, %9 ], [ %17, %24 ]
  ret i32 %26
}
define internal fastcc i32 @begin_call(ptr nocapture noundef %0, ptr noundef %1, ptr nocapture noundef writeonly %2) unnamed_addr {
  %4 = alloca %struct.Context, align 8
  %5 = load i64, ptr getelementptr inbounds (i8, ptr @kiln_description, i64 32), align 8
  %6 = load ptr, ptr getelementptr inbounds (i8, ptr @kiln_description, i64 40), align 8
  %7 = icmp eq ptr %1, null
  %8 = tail call i64 @llvm.smax.i64(i64 %5, i64 0)
  br label %9
9:
  %10 = phi i64 [ 0, %3 ], [ %21, %20 ]
  %11 = icmp eq i64 %10, %8
  br i1 %11, label %26, label %12
12:
  %13 = getelementptr inbounds %struct.Argument, ptr %6, i64 %10, i32 1
  %14 = load i64, ptr %13, align 8
  %15 = icmp eq i64 %14, 1
  br i1 %15, label %16, label %20
16:
  br i1 %7, label %22, label %17
17:
  %18 = load ptr, ptr %1, align 8
  %19 = icmp eq ptr %18, @kiln_description
  br i1 %19, label %20, label %22
20:
  %21 = add nuw i64 %10, 1
  br label %9
22:
  %23 = tail call ptr @kiln_message_1()
  %24 = load ptr, ptr @kiln_description, align 8
  %25 = tail call i32 (ptr, i64, ptr, ...) @snprintf(ptr noundef %23, i64 noundef 512, ptr noundef nonnull @.str.23, ptr noundef %24, ptr noundef %24)
  br label %57
26:
  %27 = tail call fastcc i32 @begin(ptr noundef %0, ptr noundef %1)
  %28 = icmp eq i32 %27, 0
  br i1 %28, label %29, label %57
29:
  %30 = tail call fastcc i32 @check_steps(ptr noundef %0)
  %31 = icmp eq i32 %30, 0
  br i1 %31, label %32, label %57
32:
  call void @llvm.lifetime.start.p0(i64 80, ptr nonnull %4)
  %33 = getelementptr inbounds i8, ptr %0, i64 24
  %34 = load ptr, ptr %33, align 8
  %35 = load i32, ptr %34, align 8
  %36 = load ptr, ptr %0, align 8
  store ptr %36, ptr %4, align 8
  %37 = getelementptr inbounds i8, ptr %4, i64 8
  store ptr null, ptr %37, align 8
  %38 = getelementptr inbounds i8, ptr %4, i64 16
  %39 = getelementptr inbounds i8, ptr %0, i64 8
  %40 = load ptr, ptr %39, align 8
  store ptr %40, ptr %38, align 8
  %41 = getelementptr inbounds i8, ptr %4, i64 24
  store ptr null, ptr %41, align 8
  %42 = getelementptr inbounds i8, ptr %4, i64 32
  store ptr null, ptr %42, align 8
  %43 = icmp eq i32 %35, 0
  br i1 %43, label %46, label %44
44:
  %45 = sext i32 %35 to i64
  br label %48
46:
  %47 = load atomic i64, ptr @default_threads monotonic, align 8
  br label %48
48:
  %49 = phi i64 [ %45, %44 ], [ %47, %46 ]
  %50 = getelementptr inbounds i8, ptr %4, i64 40
  store i64 %49, ptr %50, align 8
  %51 = getelementptr inbounds i8, ptr %4, i64 48
  store i64 0, ptr %51, align 8
  %52 = getelementptr inbounds i8, ptr %4, i64 56
  store ptr @parallel_for, ptr %52, align 8
  %53 = getelementptr inbounds i8, ptr %4, i64 64
  store ptr %34, ptr %53, align 8
  %54 = getelementptr inbounds i8, ptr %4, i64 72
  store ptr @poll_caller, ptr %54, align 8
  %55 = call i64 @kiln_workspace_bytes(ptr noundef nonnull %4)
  call void @llvm.lifetime.end.p0(i64 80, ptr nonnull %4)
  store i64 %55, ptr %2, align 8
  %56 = call fastcc i32 @check_memory_size(i64 noundef %55)
  br label %57
57:
  %58 = phi i32 [ 4, %22 ], [ %27, %26 ], [ %30, %29 ], [ %56, %48 ]
  ret i32 %58
}
define i32 @kiln_call(ptr noundef %0, ptr noundef %1, ptr noundef %2, ptr noundef %3, ptr noundef %4) local_unnamed_addr {
  %6 = alloca %struct.Call, align 8
  %7 = alloca i64, align 8
  %8 = alloca %struct.Call, align 8
  call void @llvm.lifetime.start.p0(i64 32, ptr nonnull %6)
  store ptr %1, ptr %6, align 8
  %9 = getelementptr inbounds i8, ptr %6, i64 8
  store ptr %2, ptr %9, align 8
  %10 = getelementptr inbounds i8, ptr %6, i64 16
  store ptr %3, ptr %10, align 8
  %11 = getelementptr inbounds i8, ptr %6, i64 24
  store ptr %4, ptr %11, align 8
  call void @llvm.lifetime.start.p0(i64 8, ptr nonnull %7)
  store i64 0, ptr %7, align 8
  %12 = call fastcc i32 @begin_call(ptr noundef nonnull %6, ptr noundef %0, ptr noundef nonnull %7)
  %13 = icmp eq i32 %12, 0
  br i1 %13, label %14, label %146
14:
  %15 = load i64, ptr %7, align 8
  %16 = icmp sgt i64 %15, 0
  br i1 %16, label %17, label %21
17:
  %18 = load ptr, ptr %11, align 8
  %19 = getelementptr inbounds i8, ptr %18, i64 8
  %20 = load ptr, ptr %19, align 8
  br label %21
21:
  %22 = phi ptr [ %20, %17 ], [ null, %14 ]
  %23 = icmp eq i64 %15, 0
  %24 = add i64 %15, 63
  %25 = icmp eq ptr %22, null
  %26 = or i1 %23, %25
  %27 = select i1 %26, i64 0, i64 %24
  %28 = load ptr, ptr getelementptr inbounds (i8, ptr @kiln_description, i64 40), align 8
  %29 = load i64, ptr getelementptr inbounds (i8, ptr @kiln_description, i64 32), align 8
  %30 = tail call i64 @llvm.smax.i64(i64 %29, i64 0)
  br label %31
31:
  %32 = phi i64 [ 0, %21 ], [ %41, %40 ]
  %33 = icmp eq i64 %32, %30
  br i1 %33, label %42, label %34
34:
  %35 = getelementptr inbounds %struct.Argument, ptr %28, i64 %32, i32 1
  %36 = load i64, ptr %35, align 8
  switch i64 %36, label %40 [
    i64 3, label %37
    i64 0, label %37
  ]
37:
  %38 = call fastcc i32 @check_array(ptr noundef nonnull readonly %6, i64 noundef %32)
  %39 = icmp eq i32 %38, 0
  br i1 %39, label %40, label %146
40:
  %41 = add nuw i64 %32, 1
  br label %31
42:
  %43 = load ptr, ptr %11, align 8
  %44 = load i64, ptr getelementptr inbounds (i8, ptr @kiln_description, i64 8), align 8
  br label %45
45:
  %46 = phi i64 [ %44, %42 ], [ %70, %69 ]
  %47 = tail call i64 @llvm.smax.i64(i64 %46, i64 0)
  %48 = icmp slt i64 %46, %29
  br i1 %48, label %49, label %71
49:
  %50 = call fastcc { i64, i64 } @range_of(ptr noundef nonnull readonly %6, i64 noundef %46)
  %51 = extractvalue { i64, i64 } %50, 0
  %52 = extractvalue { i64, i64 } %50, 1
  %53 = icmp ne i64 %51, %52
  br label %54
54:
  %55 = phi i64 [ 0, %49 ], [ %68, %67 ]
  %56 = icmp eq i64 %55, %47
  br i1 %56, label %69, label %57
57:
  %58 = call fastcc { i64, i64 } @range_of(ptr noundef nonnull readonly %6, i64 noundef %55)
  %59 = extractvalue { i64, i64 } %58, 0
  %60 = extractvalue { i64, i64 } %58, 1
  %61 = icmp ult i64 %51, %60
  %62 = icmp ult i64 %59, %52
  %63 = select i1 %61, i1 %62, i1 false
  %64 = select i1 %63, i1 %53, i1 false
  %65 = icmp ne i64 %59, %60
  %66 = select i1 %64, i1 %65, i1 false
  br i1 %66, label %101, label %67
67:
  %68 = add nuw i64 %55, 1
  br label %54
69:
  %70 = add nsw i64 %46, 1
  br label %45
71:
  %72 = icmp eq i64 %27, 0
  br i1 %72, label %117, label %73
73:
  %74 = getelementptr inbounds i8, ptr %43, i64 8
  %75 = load ptr, ptr %74, align 8
  %76 = ptrtoint ptr %75 to i64
  %77 = getelementptr inbounds i8, ptr %43, i64 16
  %78 = load i64, ptr %77, align 8
  %79 = icmp ult i64 %78, %27
  br i1 %79, label %96, label %80
80:
  %81 = add i64 %27, %76
  br label %82
82:
  %83 = phi i64 [ 0, %80 ], [ %95, %94 ]
  %84 = icmp eq i64 %83, %30
  br i1 %84, label %117, label %85
85:
  %86 = call fastcc { i64, i64 } @range_of(ptr noundef nonnull readonly %6, i64 noundef %83)
  %87 = extractvalue { i64, i64 } %86, 0
  %88 = extractvalue { i64, i64 } %86, 1
  %89 = icmp ugt i64 %88, %76
  %90 = icmp ult i64 %87, %81
  %91 = icmp ne i64 %87, %88
  %92 = and i1 %90, %91
  %93 = select i1 %89, i1 %92, i1 false
  br i1 %93, label %111, label %94
94:
  %95 = add nuw i64 %83, 1
  br label %82
96:
  %97 = tail call ptr @kiln_message_1()
  %98 = load ptr, ptr @kiln_description, align 8
  %99 = load i64, ptr %77, align 8
  %100 = tail call i32 (ptr, i64, ptr, ...) @snprintf(ptr noundef %97, i64 noundef 512, ptr noundef nonnull @.str.25, ptr noundef %98, i64 noundef %99, i64 noundef %27)
  br label %146
101:
  %102 = tail call ptr @kiln_message_1()
  %103 = load ptr, ptr @kiln_description, align 8
  %104 = getelementptr inbounds %struct.Argument, ptr %28, i64 %46
  %105 = load ptr, ptr %104, align 8
  %106 = icmp slt i64 %55, %44
  %107 = select i1 %106, ptr @.str.27, ptr @.str.28
  %108 = getelementptr inbounds %struct.Argument, ptr %28, i64 %55
  %109 = load ptr, ptr %108, align 8
  %110 = tail call i32 (ptr, i64, ptr, ...) @snprintf(ptr noundef %102, i64 noundef 512, ptr noundef nonnull @.str.26, ptr noundef %103, ptr noundef %105, ptr noundef nonnull %107, ptr noundef %109)
  br label %146
111:
  %112 = tail call ptr @kiln_message_1()
  %113 = load ptr, ptr @kiln_description, align 8
  %114 = getelementptr inbounds %struct.Argument, ptr %28, i64 %83
  %115 = load ptr, ptr %114, align 8
  %116 = tail call i32 (ptr, i64, ptr, ...) @snprintf(ptr noundef %112, i64 noundef 512, ptr noundef nonnull @.str.29, ptr noundef %113, ptr noundef %115)
  br label %146
117:
  %118 = ptrtoint ptr %22 to i64
  %119 = sub i64 0, %118
  %120 = and i64 %119, 63
  %121 = getelementptr inbounds i8, ptr %22, i64 %120
  %122 = select i1 %25, ptr null, ptr %121
  %123 = icmp eq ptr %0, null
  br i1 %123, label %124, label %126
124:
  %125 = call fastcc i32 @compute(ptr noundef nonnull %6, ptr noundef null, ptr noundef %122, i64 noundef %15)
  br label %146
126:
  %127 = getelementptr inbounds i8, ptr %0, i64 16
  %128 = load atomic i64, ptr %127 acquire, align 8
  %129 = icmp eq i64 %128, 0
  %130 = inttoptr i64 %128 to ptr
  br i1 %129, label %131, label %142
131:
  call void @llvm.lifetime.start.p0(i64 32, ptr nonnull %8)
  %132 = getelementptr inbounds i8, ptr %0, i64 24
  %133 = load ptr, ptr %132, align 8
  store ptr %133, ptr %8, align 8
  %134 = getelementptr inbounds i8, ptr %8, i64 8
  store ptr %2, ptr %134, align 8
  %135 = getelementptr inbounds i8, ptr %8, i64 16
  store ptr %3, ptr %135, align 8
  %136 = getelementptr inbounds i8, ptr %8, i64 24
  %137 = load ptr, ptr %11, align 8
  store ptr %137, ptr %136, align 8
  %138 = call fastcc i32 @pack_into(ptr noundef nonnull %0, ptr noundef nonnull %8)
  %139 = icmp eq i32 %138, 0
  call void @llvm.lifetime.end.p0(i64 32, ptr nonnull %8)
  br i1 %139, label %140, label %146
140:
  %141 = load ptr, ptr %127, align 8
  br label %142
142:
  %143 = phi ptr [ %141, %140 ], [ %130, %126 ]
  %144 = load i64, ptr %7, align 8
  %145 = call fastcc i32 @compute(ptr noundef nonnull %6, ptr noundef %143, ptr noundef %122, i64 noundef %144)
  br label %146
146:
  %147 = phi i32 [ %12, %5 ], [ %125, %124 ], [ %145, %142 ], [ %138, %131 ], [ 4, %96 ], [ 4, %101 ], [ 4, %111 ], [ %38, %37 ]
  call void @llvm.lifetime.end.p0(i64 8, ptr nonnull %7)
  call void @llvm.lifetime.end.p0(i64 32, ptr nonnull %6)
  ret i32 %147
}
define internal fastcc range(i32 0, 12) i32 @compute(ptr nocapture noundef readonly %0, ptr noundef %1, ptr noundef %2, i64 noundef %3) unnamed_addr {
  %5 = alloca i32, align 4
  %6 = alloca i32, align 4
  %7 = alloca %struct.Context, align 8
  %8 = icmp eq ptr %2, null
  %9 = icmp sgt i64 %3, 0
  %10 = and i1 %8, %9
  br i1 %10, label %11, label %15
11:
  %12 = tail call ptr @kiln_borrow_scratch(i64 noundef %3)
  %13 = icmp eq ptr %12, null
  br i1 %13, label %14, label %15
14:
  tail call fastcc void @out_of_memory(i64 noundef %3)
  br label %57
15:
  %16 = phi ptr [ %12, %11 ], [ null, %4 ]
  call void @llvm.lifetime.start.p0(i64 80, ptr nonnull %7)
  %17 = getelementptr inbounds i8, ptr %0, i64 24
  %18 = load ptr, ptr %17, align 8
  %19 = load i32, ptr %18, align 8
  %20 = load ptr, ptr %0, align 8
  store ptr %20, ptr %7, align 8
  %21 = getelementptr inbounds i8, ptr %7, i64 8
  store ptr null, ptr %21, align 8
  %22 = getelementptr inbounds i8, ptr %7, i64 16
  %23 = getelementptr inbounds i8, ptr %0, i64 8
  %24 = load ptr, ptr %23, align 8
  store ptr %24, ptr %22, align 8
  %25 = getelementptr inbounds i8, ptr %7, i64 24
  store ptr null, ptr %25, align 8
  %26 = getelementptr inbounds i8, ptr %7, i64 32
  store ptr null, ptr %26, align 8
  %27 = icmp eq i32 %19, 0
  br i1 %27, label %30, label %28
28:
  %29 = sext i32 %19 to i64
  br label %32
30:
  %31 = load atomic i64, ptr @default_threads monotonic, align 8
  br label %32
32:
  %33 = phi i64 [ %29, %28 ], [ %31, %30 ]
  %34 = getelementptr inbounds i8, ptr %7, i64 40
  store i64 %33, ptr %34, align 8
  %35 = getelementptr inbounds i8, ptr %7, i64 48
  store i64 0, ptr %35, align 8
  %36 = getelementptr inbounds i8, ptr %7, i64 56
  store ptr @parallel_for, ptr %36, align 8
  %37 = getelementptr inbounds i8, ptr %7, i64 64
  store ptr %18, ptr %37, align 8
  %38 = getelementptr inbounds i8, ptr %7, i64 72
  store ptr @poll_caller, ptr %38, align 8
  %39 = icmp eq ptr %16, null
  br i1 %39, label %49, label %40
40:
  %41 = getelementptr inbounds i8, ptr %16, i64 16
  %42 = load ptr, ptr %41, align 8
  store ptr %42, ptr %25, align 8
  store ptr %1, ptr %26, align 8
  %43 = tail call fastcc i32 @kiln_enter_default_float_mode()
  call void @kiln_run(ptr noundef nonnull %7)
  %44 = and i32 %43, -64
  %45 = icmp eq i32 %44, 8064
  br i1 %45, label %47, label %46
46:
  call void @llvm.lifetime.start.p0(i64 4, ptr nonnull %6)
  store i32 %43, ptr %6, align 4
  call void asm sideeffect "ldmxcsr $0", "*m,~{memory},~{dirflag},~{fpsr},~{flags}"(ptr nonnull elementtype(i32) %6)
  call void @llvm.lifetime.end.p0(i64 4, ptr nonnull %6)
  br label %47
47:
  %48 = getelementptr inbounds i8, ptr %16, i64 8
  store atomic i8 0, ptr %48 release, align 8
  br label %54
49:
  store ptr %2, ptr %25, align 8
  store ptr %1, ptr %26, align 8
  %50 = tail call fastcc i32 @kiln_enter_default_float_mode()
  call void @kiln_run(ptr noundef nonnull %7)
  %51 = and i32 %50, -64
  %52 = icmp eq i32 %51, 8064
  br i1 %52, label %54, label %53
53:
  call void @llvm.lifetime.start.p0(i64 4, ptr nonnull %5)
  store i32 %50, ptr %5, align 4
  call void asm sideeffect "ldmxcsr $0", "*m,~{memory},~{dirflag},~{fpsr},~{flags}"(ptr nonnull elementtype(i32) %5)
  call void @llvm.lifetime.end.p0(i64 4, ptr nonnull %5)
  br label %54
54:
  %55 = load i64, ptr %35, align 8
  %56 = call fastcc i32 @check_fault(i64 noundef %55)
  call void @llvm.lifetime.end.p0(i64 80, ptr nonnull %7)
  br label %57
57:
  %58 = phi i32 [ 8, %14 ], [ %56, %54 ]
  ret i32 %58
}
define internal fastcc range(i32 0, 12) i32 @pack_into(ptr nocapture noundef %0, ptr nocapture noundef readonly %1) unnamed_addr {
  %3 = alloca i32, align 4
  %4 = alloca %struct.Context, align 8
  %5 = alloca %struct.Context, align 8
  %6 = alloca ptr, align 8
  call void @llvm.lifetime.start.p0(i64 80, ptr nonnull %5)
  %7 = getelementptr inbounds i8, ptr %1, i64 24
  %8 = load ptr, ptr %7, align 8
  %9 = load i32, ptr %8, align 8
  %10 = load ptr, ptr %1, align 8
  store ptr %10, ptr %5, align 8
  %11 = getelementptr inbounds i8, ptr %5, i64 8
  store ptr null, ptr %11, align 8
  %12 = getelementptr inbounds i8, ptr %5, i64 16
  %13 = getelementptr inbounds i8, ptr %1, i64 8
  %14 = load ptr, ptr %13, align 8
  store ptr %14, ptr %12, align 8
  %15 = getelementptr inbounds i8, ptr %5, i64 24
  store ptr null, ptr %15, align 8
  %16 = getelementptr inbounds i8, ptr %5, i64 32
  store ptr null, ptr %16, align 8
  %17 = icmp eq i32 %9, 0
  br i1 %17, label %20, label %18
18:
  %19 = sext i32 %9 to i64
  br label %22
20:
  %21 = load atomic i64, ptr @default_threads monotonic, align 8
  br label %22
22:
  %23 = phi i64 [ %19, %18 ], [ %21, %20 ]
  %24 = getelementptr inbounds i8, ptr %5, i64 40
  store i64 %23, ptr %24, align 8
  %25 = getelementptr inbounds i8, ptr %5, i64 48
  store i64 0, ptr %25, align 8
  %26 = getelementptr inbounds i8, ptr %5, i64 56
  store ptr @parallel_for, ptr %26, align 8
  %27 = getelementptr inbounds i8, ptr %5, i64 64
  store ptr %8, ptr %27, align 8
  %28 = getelementptr inbounds i8, ptr %5, i64 72
  store ptr @poll_caller, ptr %28, align 8
  %29 = call fastcc i64 @lay_out_constants(ptr noundef nonnull %5, ptr noundef null)
  call void @llvm.lifetime.end.p0(i64 80, ptr nonnull %5)
  call void @llvm.lifetime.start.p0(i64 8, ptr nonnull %6)
  store ptr null, ptr %6, align 8
  %30 = call fastcc i32 @check_memory_size(i64 noundef %29)
  %31 = icmp eq i32 %30, 0
  br i1 %31, label %32, label %88
32:
  %33 = call fastcc i32 @allocate(i64 noundef %29, ptr noundef nonnull %6)
  %34 = icmp eq i32 %33, 0
  br i1 %34, label %35, label %88
35:
  %36 = load ptr, ptr %6, align 8
  call void @llvm.lifetime.start.p0(i64 80, ptr nonnull %4)
  %37 = load ptr, ptr %7, align 8
  %38 = load i32, ptr %37, align 8
  %39 = load ptr, ptr %1, align 8
  store ptr %39, ptr %4, align 8
  %40 = getelementptr inbounds i8, ptr %4, i64 8
  store ptr null, ptr %40, align 8
  %41 = getelementptr inbounds i8, ptr %4, i64 16
  %42 = load ptr, ptr %13, align 8
  store ptr %42, ptr %41, align 8
  %43 = getelementptr inbounds i8, ptr %4, i64 24
  store ptr null, ptr %43, align 8
  %44 = getelementptr inbounds i8, ptr %4, i64 32
  store ptr null, ptr %44, align 8
  %45 = icmp eq i32 %38, 0
  br i1 %45, label %48, label %46
46:
  %47 = sext i32 %38 to i64
  br label %50
48:
  %49 = load atomic i64, ptr @default_threads monotonic, align 8
  br label %50
50:
  %51 = phi i64 [ %47, %46 ], [ %49, %48 ]
  %52 = getelementptr inbounds i8, ptr %4, i64 40
  store i64 %51, ptr %52, align 8
  %53 = getelementptr inbounds i8, ptr %4, i64 48
  store i64 0, ptr %53, align 8
  %54 = getelementptr inbounds i8, ptr %4, i64 56
  store ptr @parallel_for, ptr %54, align 8
  %55 = getelementptr inbounds i8, ptr %4, i64 64
  store ptr %37, ptr %55, align 8
  %56 = getelementptr inbounds i8, ptr %4, i64 72
  store ptr @poll_caller, ptr %56, align 8
  %57 = call i64 @kiln_binding_bytes(ptr noundef nonnull %4)
  %58 = call fastcc i32 @check_memory_size(i64 noundef %57)
  %59 = icmp eq i32 %58, 0
  br i1 %59, label %60, label %71
60:
  %61 = icmp sgt i64 %57, 0
  br i1 %61, label %62, label %65
62:
  %63 = call fastcc i32 @allocate(i64 noundef %57, ptr noundef nonnull %43)
  %64 = icmp eq i32 %63, 0
  br i1 %64, label %65, label %71
65:
  %66 = call fastcc i64 @lay_out_constants(ptr noundef nonnull %4, ptr noundef %36)
  store ptr %36, ptr %44, align 8
  %67 = call fastcc i32 @kiln_enter_default_float_mode()
  call void @kiln_prepare(ptr noundef nonnull %4)
  %68 = and i32 %67, -64
  %69 = icmp eq i32 %68, 8064
  br i1 %69, label %73, label %70
70:
  call void @llvm.lifetime.start.p0(i64 4, ptr nonnull %3)
  store i32 %67, ptr %3, align 4
  call void asm sideeffect "ldmxcsr $0", "*m,~{memory},~{dirflag},~{fpsr},~{flags}"(ptr nonnull elementtype(i32) %3)
  call void @llvm.lifetime.end.p0(i64 4, ptr nonnull %3)
  br label %73
71:
  %72 = phi i32 [ %58, %50 ], [ %63, %62 ]
  call void @llvm.lifetime.end.p0(i64 80, ptr nonnull %4)
  br label %85
73:
  %74 = load ptr, ptr %43, align 8
  call void @free(ptr noundef %74)
  %75 = load i64, ptr %53, align 8
  %76 = call fastcc i32 @check_fault(i64 noundef %75)
  call void @llvm.lifetime.end.p0(i64 80, ptr nonnull %4)
  %77 = icmp eq i32 %76, 0
  br i1 %77, label %78, label %85
78:
  %79 = getelementptr inbounds i8, ptr %0, i64 16
  %80 = ptrtoint ptr %36 to i64
  %81 = cmpxchg ptr %79, i64 0, i64 %80 release acquire, align 8
  %82 = extractvalue { i64, i1 } %81, 1
  br i1 %82, label %88, label %83
83:
  %84 = load ptr, ptr %6, align 8
  br label %85
85:
  %86 = phi ptr [ %36, %71 ], [ %84, %83 ], [ %36, %73 ]
  %87 = phi i32 [ %72, %71 ], [ 0, %83 ], [ %76, %73 ]
  call void @free(ptr noundef %86)
  br label %88
88:
  %89 = phi i32 [ %33, %32 ], [ %30, %22 ], [ %87, %85 ], [ 0, %78 ]
  call void @llvm.lifetime.end.p0(i64 8, ptr nonnull %6)
  ret i32 %89
}
define void @kiln_stop_pool() {
  %1 = load atomic i8, ptr @has_started_workers monotonic, align 1
  %2 = trunc nuw i8 %1 to i1
  br i1 %2, label %3, label %27
3:
  %4 = tail call fastcc i64 @nanoseconds()
  %5 = add nsw i64 %4, 2000000000
  br label %6
6:
  %7 = load atomic i8, ptr @kiln_pool_1 monotonic, align 64
  %8 = trunc i8 %7 to i1
  br i1 %8, label %12, label %9
9:
  %10 = atomicrmw xchg ptr @kiln_pool_1, i8 1 acquire, align 64
  %11 = trunc i8 %10 to i1
  br i1 %11, label %12, label %17
12:
  %13 = tail call fastcc i64 @nanoseconds()
  %14 = icmp sgt i64 %13, %5
  br i1 %14, label %27, label %15
15:
  %16 = tail call i32 @sched_yield()
  br label %6
17:
  %18 = load ptr, ptr getelementptr inbounds (i8, ptr @kiln_pool_1, i64 8), align 8
  %19 = icmp eq ptr %18, null
  br i1 %19, label %20, label %21
20:
  store atomic i8 0, ptr @kiln_pool_1 release, align 64
  br label %27
21:
  tail call fastcc void @set_and_wake(ptr noundef nonnull %18, i32 noundef 5, i32 noundef 1)
  %22 = getelementptr inbounds i8, ptr %18, i64 24
  %23 = load i64, ptr %22, align 8
  %24 = tail call i32 @pthread_join(i64 noundef %23, ptr noundef null)
  %25 = getelementptr inbounds i8, ptr %18, i64 16
  %26 = load ptr, ptr %25, align 16
  store ptr %26, ptr getelementptr inbounds (i8, ptr @kiln_pool_1, i64 8), align 8
  tail call void @free(ptr noundef nonnull %18)
  br label %17
27:
  ret void
}
define range(i64 0, 4294967296) i64 @kiln_feature_word(i32 noundef %0) local_unnamed_addr {
  switch i32 %0, label %16 [
    i32 0, label %2
    i32 1, label %4
    i32 2, label %6
    i32 3, label %8
    i32 4, label %10
    i32 5, label %12
    i32 6, label %14
  ]
2:
  %3 = tail call fastcc i32 @features(i32 noundef 1, i32 noundef 0, i32 noundef 2)
  br label %22
4:
  %5 = tail call fastcc i32 @features(i32 noundef 7, i32 noundef 0, i32 noundef 1)
  br label %22
6:
  %7 = tail call fastcc i32 @features(i32 noundef 7, i32 noundef 0, i32 noundef 2)
  br label %22
8:
  %9 = tail call fastcc i32 @features(i32 noundef 7, i32 noundef 0, i32 noundef 3)
  br label %22
10:
  %11 = tail call fastcc i32 @features(i32 noundef 7, i32 noundef 1, i32 noundef 0)
  br label %22
12:
  %13 = tail call fastcc i32 @features(i32 noundef 7, i32 noundef 1, i32 noundef 3)
  br label %22
14:
  %15 = tail call fastcc i32 @features(i32 noundef -2147483647, i32 noundef 0, i32 noundef 2)
  br label %22
16:
  %17 = tail call fastcc i32 @features(i32 noundef 1, i32 noundef 0, i32 noundef 2)
  %18 = and i32 %17, 134217728
  %19 = icmp eq i32 %18, 0
  br i1 %19, label %22, label %20
20:
  %21 = tail call i32 asm sideeffect "xgetbv", "={ax},{cx},~{edx},~{dirflag},~{fpsr},~{flags}"(i32 0)
  br label %22
22:
  %23 = phi i32 [ %15, %14 ], [ %13, %12 ], [ %11, %10 ], [ %9, %8 ], [ %7, %6 ], [ %5, %4 ], [ %3, %2 ], [ %21, %20 ], [ 0, %16 ]
  %24 = zext i32 %23 to i64
  ret i64 %24
}
define internal fastcc i32 @features(i32 noundef %0, i32 noundef %1, i32 noundef %2) unnamed_addr {
  %4 = alloca [4 x i32], align 16
  %5 = and i32 %0, -2147483648
  %6 = tail call { i32, i32, i32, i32 } asm "cpuid", "={ax},={bx},={cx},={dx},{ax},{cx},~{dirflag},~{fpsr},~{flags}"(i32 %5, i32 0)
  %7 = extractvalue { i32, i32, i32, i32 } %6, 0
  %8 = icmp ult i32 %7, %0
  br i1 %8, label %27, label %9
9:
  %10 = icmp eq i32 %1, 0
  br i1 %10, label %15, label %11
11:
  %12 = tail call { i32, i32, i32, i32 } asm "cpuid", "={ax},={bx},={cx},={dx},{ax},{cx},~{dirflag},~{fpsr},~{flags}"(i32 %0, i32 0)
  %13 = extractvalue { i32, i32, i32, i32 } %12, 0
  %14 = icmp eq i32 %13, 0
  br i1 %14, label %27, label %15
15:
  call void @llvm.lifetime.start.p0(i64 16, ptr nonnull %4)
  %16 = getelementptr inbounds i8, ptr %4, i64 4
  %17 = getelementptr inbounds i8, ptr %4, i64 8
  %18 = getelementptr inbounds i8, ptr %4, i64 12
  %19 = tail call { i32, i32, i32, i32 } asm "cpuid", "={ax},={bx},={cx},={dx},{ax},{cx},~{dirflag},~{fpsr},~{flags}"(i32 %0, i32 %1)
  %20 = extractvalue { i32, i32, i32, i32 } %19, 0
  %21 = extractvalue { i32, i32, i32, i32 } %19, 1
  %22 = extractvalue { i32, i32, i32, i32 } %19, 2
  %23 = extractvalue { i32, i32, i32, i32 } %19, 3
  store i32 %20, ptr %4, align 16
  store i32 %21, ptr %16, align 4
  store i32 %22, ptr %17, align 8
  store i32 %23, ptr %18, align 4
  %24 = zext nneg i32 %2 to i64
  %25 = getelementptr inbounds [4 x i32], ptr %4, i64 0, i64 %24
  %26 = load i32, ptr %25, align 4
  call void @llvm.lifetime.end.p0(i64 16, ptr nonnull %4)
  br label %27
27:
  %28 = phi i32 [ %26, %15 ], [ 0, %3 ], [ 0, %11 ]
  ret i32 %28
}
define ptr @kiln_allocate(i64 noundef %0) local_unnamed_addr {
  %2 = alloca ptr, align 8
  %3 = icmp ugt i64 %0, 2097151
  %4 = select i1 %3, i64 2097152, i64 64
  %5 = icmp eq i64 %0, 0
  %6 = select i1 %3, i64 -2097152, i64 -64
  %7 = add i64 %0, -1
  %8 = add i64 %7, %4
  %9 = and i64 %8, %6
  %10 = select i1 %5, i64 64, i64 %9
  call void @llvm.lifetime.start.p0(i64 8, ptr nonnull %2)
  store ptr null, ptr %2, align 8
  %11 = call i32 @posix_memalign(ptr noundef nonnull %2, i64 noundef %4, i64 noundef %10)
  %12 = icmp eq i32 %11, 0
  br i1 %12, label %13, label %19
13:
  br i1 %3, label %14, label %17
14:
  %15 = load ptr, ptr %2, align 8
  %16 = call i32 @madvise(ptr noundef %15, i64 noundef %9, i32 noundef 14)
  br label %17
17:
  %18 = load ptr, ptr %2, align 8
  br label %19
19:
  %20 = phi ptr [ %18, %17 ], [ null, %1 ]
  call void @llvm.lifetime.end.p0(i64 8, ptr nonnull %2)
  ret ptr %20
}
declare i32 @posix_memalign(ptr noundef, i64 noundef, i64 noundef) local_unnamed_addr
declare i32 @madvise(ptr noundef, i64 noundef, i32 noundef) local_unnamed_addr
define ptr @kiln_borrow_scratch(i64 noundef %0) local_unnamed_addr {
  %2 = load atomic i64, ptr @kiln_scratch_1 acquire, align 8
  %3 = inttoptr i64 %2 to ptr
  br label %4
4:
  %5 = phi ptr [ %3, %1 ], [ %15, %14 ]
  %6 = icmp eq ptr %5, null
  br i1 %6, label %16, label %7
7:
  %8 = getelementptr inbounds i8, ptr %5, i64 8
  %9 = load atomic i8, ptr %8 monotonic, align 8
  %10 = trunc i8 %9 to i1
  br i1 %10, label %14, label %11
11:
  %12 = atomicrmw xchg ptr %8, i8 1 acquire, align 8
  %13 = trunc i8 %12 to i1
  br i1 %13, label %14, label %30
14:
  %15 = load ptr, ptr %5, align 8
  br label %4
16:
  %17 = tail call ptr @kiln_allocate(i64 noundef 32)
  %18 = icmp eq ptr %17, null
  br i1 %18, label %42, label %19
19:
  store ptr %3, ptr %17, align 8
  %20 = getelementptr inbounds i8, ptr %17, i64 8
  store i8 1, ptr %20, align 8
  %21 = getelementptr inbounds i8, ptr %17, i64 16
  store ptr null, ptr %21, align 8
  %22 = getelementptr inbounds i8, ptr %17, i64 24
  store i64 0, ptr %22, align 8
  %23 = ptrtoint ptr %17 to i64
  br label %24
24:
  %25 = phi i64 [ %29, %28 ], [ %2, %19 ]
  %26 = cmpxchg ptr @kiln_scratch_1, i64 %25, i64 %23 acq_rel acquire, align 8
  %27 = extractvalue { i64, i1 } %26, 1
  br i1 %27, label %30, label %28
28:
  %29 = extractvalue { i64, i1 } %26, 0
  store i64 %29, ptr %17, align 8
  br label %24
30:
  %31 = phi ptr [ %17, %24 ], [ %5, %11 ]
  %32 = getelementptr inbounds i8, ptr %31, i64 24
  %33 = load i64, ptr %32, align 8
  %34 = icmp ult i64 %33, %0
  br i1 %34, label %35, label %36
35:
  tail call fastcc void @replace_memory(ptr noundef nonnull %31, i64 noundef %0)
  br label %36
36:
  %37 = getelementptr inbounds i8, ptr %31, i64 16
  %38 = load ptr, ptr %37, align 8
  %39 = icmp eq ptr %38, null
  br i1 %39, label %40, label %42
40:
  %41 = getelementptr inbounds i8, ptr %31, i64 8
  store atomic i8 0, ptr %41 release, align 8
  br label %42
42:
  %43 = phi ptr [ null, %40 ], [ %31, %36 ], [ null, %16 ]
  ret ptr %43
}
define internal fastcc void @replace_memory(ptr nocapture noundef %0, i64 noundef %1) unnamed_addr {
  %3 = getelementptr inbounds i8, ptr %0, i64 16
  %4 = load ptr, ptr %3, align 8
  tail call void @free(ptr noundef %4)
  %5 = icmp eq i64 %1, 0
  br i1 %5, label %8, label %6
6:
  %7 = tail call ptr @kiln_allocate(i64 noundef %1)
  br label %8
8:
  %9 = phi ptr [ %7, %6 ], [ null, %2 ]
  store ptr %9, ptr %3, align 8
  %10 = icmp eq ptr %9, null
  %11 = select i1 %10, i64 0, i64 %1
  %12 = getelementptr inbounds i8, ptr %0, i64 24
  store i64 %11, ptr %12, align 8
  ret void
}
define void @kiln_return_scratch(ptr nocapture noundef writeonly %0) local_unnamed_addr {
  %2 = getelementptr inbounds i8, ptr %0, i64 8
  store atomic i8 0, ptr %2 release, align 8
  ret void
}
define internal void @free_idle_scratch() {
  %1 = load atomic i64, ptr @kiln_scratch_1 acquire, align 8
  %2 = inttoptr i64 %1 to ptr
  br label %3
3:
  %4 = phi ptr [ %2, %0 ], [ %15, %14 ]
  %5 = icmp eq ptr %4, null
  br i1 %5, label %16, label %6
6:
  %7 = getelementptr inbounds i8, ptr %4, i64 8
  %8 = load atomic i8, ptr %7 monotonic, align 8
  %9 = trunc i8 %8 to i1
  br i1 %9, label %14, label %10
10:
  %11 = atomicrmw xchg ptr %7, i8 1 acquire, align 8
  %12 = trunc i8 %11 to i1
  br i1 %12, label %14, label %13
13:
  tail call fastcc void @replace_memory(ptr noundef nonnull %4, i64 noundef 0)
  store atomic i8 0, ptr %7 release, align 8
  br label %14
14:
  %15 = load ptr, ptr %4, align 8
  br label %3
16:
  ret void
}
define i64 @kiln_processor_quota(ptr noundef %0) local_unnamed_addr {
  %2 = alloca [2 x i64], align 16
  %3 = alloca [2 x i64], align 16
  %4 = alloca [1024 x i8], align 16
  %5 = alloca [1024 x i8], align 16
  call void @llvm.lifetime.start.p0(i64 1024, ptr nonnull %4)
  call void @llvm.lifetime.start.p0(i64 1024, ptr nonnull %5)
  %6 = call i32 (ptr, i64, ptr, ...) @snprintf(ptr noundef nonnull %4, i64 noundef 1024, ptr noundef nonnull @.str.32, ptr noundef %0)
  %7 = icmp sgt i32 %6, 1023
  br i1 %7, label %87, label %8
8:
  %9 = call ptr @fopen(ptr noundef nonnull %4, ptr noundef nonnull @.str.33)
  %10 = icmp eq ptr %9, null
  br i1 %10, label %87, label %11
11:
  %12 = getelementptr inbounds i8, ptr %2, i64 8
  br label %13
13:
  %14 = phi i64 [ 9223372036854775807, %11 ], [ %55, %54 ]
  br label %15
15:
  %16 = call ptr @fgets(ptr noundef nonnull %4, i32 noundef 1024, ptr noundef nonnull %9)
  %17 = icmp eq ptr %16, null
  br i1 %17, label %85, label %18
18:
  %19 = call ptr @strchr(ptr noundef nonnull %4, i32 noundef 58)
  %20 = icmp eq ptr %19, null
  br i1 %20, label %25, label %21
21:
  %22 = getelementptr inbounds i8, ptr %19, i64 1
  %23 = call ptr @strchr(ptr noundef nonnull %22, i32 noundef 58)
  %24 = icmp eq ptr %23, null
  br i1 %24, label %25, label %26
25:
  br label %15
26:
  store i8 0, ptr %23, align 1
  %27 = load i8, ptr %22, align 1
  %28 = icmp eq i8 %27, 0
  br i1 %28, label %48, label %29
29:
  %30 = call i64 @strlen(ptr noundef nonnull @.str.5)
  br label %31
31:
  %32 = phi ptr [ %22, %29 ], [ %45, %44 ]
  %33 = call ptr @strstr(ptr noundef nonnull %32, ptr noundef nonnull @.str.5)
  %34 = icmp eq ptr %33, null
  br i1 %34, label %25, label %35
35:
  %36 = icmp eq ptr %33, %22
  br i1 %36, label %41, label %37
37:
  %38 = getelementptr inbounds i8, ptr %33, i64 -1
  %39 = load i8, ptr %38, align 1
  %40 = icmp eq i8 %39, 44
  br i1 %40, label %41, label %44
41:
  %42 = call i64 @strcspn(ptr noundef nonnull %33, ptr noundef nonnull @.str.36)
  %43 = icmp eq i64 %42, %30
  br i1 %43, label %46, label %44
44:
  %45 = getelementptr inbounds i8, ptr %33, i64 1
  br label %31
46:
  %47 = getelementptr inbounds i8, ptr %23, i64 1
  br label %50
48:
  %49 = getelementptr inbounds i8, ptr %23, i64 1
  br label %50
50:
  %51 = phi ptr [ %49, %48 ], [ %47, %46 ]
  %52 = call i64 @strcspn(ptr noundef nonnull %51, ptr noundef nonnull @.str.34)
  %53 = getelementptr inbounds i8, ptr %51, i64 %52
  br label %54
54:
  %55 = phi i64 [ %14, %50 ], [ %83, %82 ]
  %56 = phi ptr [ %53, %50 ], [ %84, %82 ]
  %57 = icmp eq ptr %56, null
  br i1 %57, label %13, label %58
58:
  store i8 0, ptr %56, align 1
  %59 = call i32 (ptr, i64, ptr, ...) @snprintf(ptr noundef nonnull %5, i64 noundef 1024, ptr noundef nonnull @.str.35, ptr noundef %0, ptr noundef nonnull %22, ptr noundef nonnull %51)
  %60 = icmp slt i32 %59, 1024
  br i1 %60, label %61, label %82
61:
  call void @llvm.lifetime.start.p0(i64 16, ptr nonnull %2)
  call fastcc void @read_numbers(ptr noundef nonnull %5, ptr noundef nonnull @.str.37, ptr noundef nonnull %2)
  %62 = load i64, ptr %2, align 16
  %63 = icmp eq i64 %62, 0
  br i1 %63, label %66, label %64
64:
  %65 = load i64, ptr %12, align 8
  br label %69
66:
  call void @llvm.lifetime.start.p0(i64 16, ptr nonnull %3)
  call fastcc void @read_numbers(ptr noundef nonnull %5, ptr noundef nonnull @.str.38, ptr noundef nonnull %2)
  call fastcc void @read_numbers(ptr noundef nonnull %5, ptr noundef nonnull @.str.39, ptr noundef nonnull %3)
  %67 = load i64, ptr %3, align 16
  call void @llvm.lifetime.end.p0(i64 16, ptr nonnull %3)
  %68 = load i64, ptr %2, align 16
  br label %69
69:
  %70 = phi i64 [ %67, %66 ], [ %65, %64 ]
  %71 = phi i64 [ %68, %66 ], [ %62, %64 ]
  %72 = icmp slt i64 %71, 1
  %73 = icmp slt i64 %70, 1
  %74 = select i1 %72, i1 true, i1 %73
  br i1 %74, label %80, label %75
75:
  %76 = add nsw i64 %71, -1
  %77 = udiv i64 %76, %70
  %78 = add nuw nsw i64 %77, 1
  %79 = call i64 @llvm.smin.i64(i64 %78, i64 %55)
  br label %80
80:
  %81 = phi i64 [ %55, %69 ], [ %79, %75 ]
  call void @llvm.lifetime.end.p0(i64 16, ptr nonnull %2)
  br label %82
82:
  %83 = phi i64 [ %81, %80 ], [ %55, %58 ]
  %84 = call ptr @strrchr(ptr noundef nonnull %51, i32 noundef 47)
  br label %54
85:
  %86 = call i32 @fclose(ptr noundef nonnull %9)
  br label %87
87:
  %88 = phi i64 [ 9223372036854775807, %1 ], [ 9223372036854775807, %8 ], [ %14, %85 ]
  call void @llvm.lifetime.end.p0(i64 1024, ptr nonnull %5)
  call void @llvm.lifetime.end.p0(i64 1024, ptr nonnull %4)
  ret i64 %88
}
define i64 @kiln_count_processors() local_unnamed_addr {
  %1 = alloca [128 x i64], align 16
  %2 = load atomic i64, ptr @kiln_count_processors.known_quota monotonic, align 8
  %3 = icmp eq i64 %2, 0
  br i1 %3, label %4, label %6
4:
  %5 = tail call i64 @kiln_processor_quota(ptr noundef nonnull @.str.6)
  store atomic i64 %5, ptr @kiln_count_processors.known_quota monotonic, align 8
  br label %6
6:
  %7 = phi i64 [ %5, %4 ], [ %2, %0 ]
  call void @llvm.lifetime.start.p0(i64 1024, ptr nonnull %1)
  call void @llvm.memset.p0.i64(ptr noundef nonnull align 16 dereferenceable(1024) %1, i8 0, i64 1024, i1 false)
  %8 = call i32 @sched_getaffinity(i32 noundef 0, i64 noundef 1024, ptr noundef nonnull %1)
  %9 = icmp eq i32 %8, 0
  br i1 %9, label %12, label %10
10:
  %11 = call i64 @sysconf(i32 noundef 84)
  br label %26
12:
  %13 = phi i64 [ %25, %23 ], [ 0, %6 ]
  %14 = phi i64 [ %24, %23 ], [ 0, %6 ]
  %15 = icmp eq i64 %13, 128
  br i1 %15, label %26, label %16
16:
  %17 = getelementptr inbounds [128 x i64], ptr %1, i64 0, i64 %13
  %18 = load i64, ptr %17, align 8
  %19 = icmp eq i64 %18, 0
  br i1 %19, label %23, label %20
20:
  %21 = call range(i64 0, 65) i64 @llvm.ctpop.i64(i64 %18)
  %22 = add nsw i64 %21, %14
  br label %23
23:
  %24 = phi i64 [ %22, %20 ], [ %14, %16 ]
  %25 = add nuw nsw i64 %13, 1
  br label %12
26:
  %27 = phi i64 [ %11, %10 ], [ %14, %12 ]
  call void @llvm.lifetime.end.p0(i64 1024, ptr nonnull %1)
  %28 = icmp slt i64 %27, 1
  %29 = call i64 @llvm.smin.i64(i64 %27, i64 %7)
  %30 = select i1 %28, i64 1, i64 %29
  ret i64 %30
}
define void @kiln_leave_processor(i32 noundef %0) local_unnamed_addr {
  %2 = alloca [128 x i64], align 16
  call void @llvm.lifetime.start.p0(i64 1024, ptr nonnull %2)
  %3 = icmp ugt i32 %0, 8191
  br i1 %3, label %24, label %4
4:
  %5 = tail call i32 @sched_getcpu()
  %6 = icmp eq i32 %5, %0
  br i1 %6, label %7, label %24
7:
  %8 = call i32 @sched_getaffinity(i32 noundef 0, i64 noundef 1024, ptr noundef nonnull %2)
  %9 = icmp eq i32 %8, 0
  br i1 %9, label %10, label %24
10:
  %11 = lshr i32 %0, 6
  %12 = zext nneg i32 %11 to i64
  %13 = getelementptr inbounds [128 x i64], ptr %2, i64 0, i64 %12
  %14 = load i64, ptr %13, align 8
  %15 = and i32 %0, 63
  %16 = zext nneg i32 %15 to i64
  %17 = shl nuw i64 1, %16
  %18 = xor i64 %17, -1
  %19 = and i64 %14, %18
  store i64 %19, ptr %13, align 8
  %20 = call i32 @sched_setaffinity(i32 noundef 0, i64 noundef 1024, ptr noundef nonnull %2)
  %21 = icmp eq i32 %20, 0
  br i1 %21, label %22, label %24
22:
  store i64 %14, ptr %13, align 8
  %23 = call i32 @sched_setaffinity(i32 noundef 0, i64 noundef 1024, ptr noundef nonnull %2)
  br label %24
24:
  call void @llvm.lifetime.end.p0(i64 1024, ptr nonnull %2)
  ret void
}
declare i32 @sched_getcpu() local_unnamed_addr
declare i32 @sched_getaffinity(i32 noundef, i64 noundef, ptr noundef) local_unnamed_addr
declare i32 @sched_setaffinity(i32 noundef, i64 noundef, ptr noundef) local_unnamed_addr
define noundef zeroext i1 @kiln_share_with_pool(ptr noundef %0, ptr noundef %1, i64 noundef %2, i64 noundef %3) local_unnamed_addr {
  %5 = alloca ptr, align 8
  %6 = alloca %struct.sigset_t, align 8
  %7 = alloca %struct.sigset_t, align 8
  %8 = alloca %struct.Loop, align 64
  %9 = load atomic i8, ptr @kiln_pool_1 monotonic, align 64
  %10 = trunc i8 %9 to i1
  br i1 %10, label %14, label %11
11:
  %12 = atomicrmw xchg ptr @kiln_pool_1, i8 1 acquire, align 64
  %13 = trunc i8 %12 to i1
  br i1 %13, label %14, label %15
14:
  tail call fastcc void @kiln_run_serially(ptr noundef %0, ptr noundef %1, i64 noundef %2)
  br label %85
15:
  call void @llvm.lifetime.start.p0(i64 4160, ptr nonnull %8)
  call fastcc void @split_loop(ptr noundef nonnull %8, ptr noundef %0, ptr noundef %1, i64 noundef %2, i64 noundef %3)
  %16 = tail call i32 @sched_getcpu()
  %17 = getelementptr inbounds i8, ptr %8, i64 16
  br label %18
18:
  %19 = phi i32 [ 0, %15 ], [ %21, %64 ]
  %20 = phi ptr [ getelementptr inbounds (i8, ptr @kiln_pool_1, i64 8), %15 ], [ %69, %64 ]
  %21 = add nuw nsw i32 %19, 1
  %22 = load i32, ptr %17, align 16
  %23 = icmp slt i32 %21, %22
  br i1 %23, label %24, label %70
24:
  %25 = load ptr, ptr %20, align 8
  %26 = icmp eq ptr %25, null
  br i1 %26, label %27, label %64
27:
  %28 = load i8, ptr getelementptr inbounds (i8, ptr @kiln_pool_1, i64 1), align 1
  %29 = trunc nuw i8 %28 to i1
  br i1 %29, label %70, label %30
30:
  call void @llvm.lifetime.start.p0(i64 8, ptr nonnull %5)
  store ptr null, ptr %5, align 8
  %31 = call i32 @posix_memalign(ptr noundef nonnull %5, i64 noundef 64, i64 noundef 64)
  %32 = icmp eq i32 %31, 0
  br i1 %32, label %33, label %60
33:
  %34 = load ptr, ptr %5, align 8
  store i32 0, ptr %34, align 64
  %35 = getelementptr inbounds i8, ptr %34, i64 4
  store i32 %21, ptr %35, align 4
  %36 = getelementptr inbounds i8, ptr %34, i64 8
  call void @llvm.memset.p0.i64(ptr noundef nonnull align 8 dereferenceable(24) %36, i8 0, i64 24, i1 false)
  %37 = getelementptr inbounds i8, ptr %34, i64 32
  store i32 -1, ptr %37, align 32
  %38 = getelementptr inbounds i8, ptr %34, i64 36
  call void @llvm.memset.p0.i64(ptr noundef nonnull align 4 dereferenceable(28) %38, i8 0, i64 28, i1 false)
  call void @llvm.lifetime.start.p0(i64 128, ptr nonnull %6)
  call void @llvm.lifetime.start.p0(i64 128, ptr nonnull %7)
  %39 = call i32 @sigfillset(ptr noundef nonnull %6)
  br label %40
40:
  %41 = phi i64 [ 0, %33 ], [ %53, %49 ]
  %42 = icmp eq i64 %41, 4
  br i1 %42, label %43, label %49
43:
  %44 = call i32 @pthread_sigmask(i32 noundef 2, ptr noundef nonnull %6, ptr noundef nonnull %7)
  %45 = getelementptr inbounds i8, ptr %34, i64 24
  %46 = call i32 @pthread_create(ptr noundef nonnull %45, ptr noundef null, ptr noundef nonnull @worker_main, ptr noundef nonnull %34)
  %47 = call i32 @pthread_sigmask(i32 noundef 2, ptr noundef nonnull %7, ptr noundef null)
  %48 = icmp eq i32 %46, 0
  br i1 %48, label %55, label %54
49:
  %50 = getelementptr inbounds [4 x i32], ptr @start_worker.kFaults, i64 0, i64 %41
  %51 = load i32, ptr %50, align 4
  %52 = call i32 @sigdelset(ptr noundef nonnull %6, i32 noundef %51)
  %53 = add nuw nsw i64 %41, 1
  br label %40
54:
  call void @free(ptr noundef nonnull %34)
  br label %58
55:
  %56 = load i64, ptr %45, align 8
  %57 = call i32 @pthread_setname_np(i64 noundef %56, ptr noundef nonnull @.str.41)
  store atomic i8 1, ptr @has_started_workers monotonic, align 1
  br label %58
58:
  %59 = phi ptr [ null, %54 ], [ %34, %55 ]
  call void @llvm.lifetime.end.p0(i64 128, ptr nonnull %7)
  call void @llvm.lifetime.end.p0(i64 128, ptr nonnull %6)
  br label %60
60:
  %61 = phi ptr [ %59, %58 ], [ null, %30 ]
  call void @llvm.lifetime.end.p0(i64 8, ptr nonnull %5)
  store ptr %61, ptr %20, align 8
  %62 = icmp eq ptr %61, null
  %63 = zext i1 %62 to i8
  store i8 %63, ptr getelementptr inbounds (i8, ptr @kiln_pool_1, i64 1), align 1
  br i1 %62, label %70, label %64
64:
  %65 = phi ptr [ %61, %60 ], [ %25, %24 ]
  %66 = getelementptr inbounds i8, ptr %65, i64 8
  store ptr %8, ptr %66, align 8
  %67 = getelementptr inbounds i8, ptr %65, i64 32
  store atomic i32 %16, ptr %67 monotonic, align 32
  call fastcc void @set_and_wake(ptr noundef nonnull %65, i32 noundef 2, i32 noundef 1)
  %68 = load ptr, ptr %20, align 8
  %69 = getelementptr inbounds i8, ptr %68, i64 16
  br label %18
70:
  %71 = phi i1 [ true, %18 ], [ true, %27 ], [ false, %60 ]
  call fastcc void @run_chunks(ptr noundef nonnull %8, i32 noundef 0)
  br label %72
72:
  %73 = phi i32 [ %19, %70 ], [ %76, %83 ]
  %74 = phi ptr [ getelementptr inbounds (i8, ptr @kiln_pool_1, i64 8), %70 ], [ %84, %83 ]
  %75 = load ptr, ptr %74, align 8
  %76 = add nsw i32 %73, -1
  %77 = icmp sgt i32 %73, 0
  br i1 %77, label %79, label %78
78:
  store atomic i8 0, ptr @kiln_pool_1 release, align 64
  call void @llvm.lifetime.end.p0(i64 4160, ptr nonnull %8)
  br label %85
79:
  %80 = cmpxchg ptr %75, i32 2, i32 0 seq_cst seq_cst, align 64
  %81 = extractvalue { i32, i1 } %80, 1
  br i1 %81, label %83, label %82
82:
  call fastcc void @wait_while(ptr noundef %75, i32 noundef 3, i32 noundef 4)
  br label %83
83:
  %84 = getelementptr inbounds i8, ptr %75, i64 16
  br label %72
85:
  %86 = phi i1 [ %71, %78 ], [ true, %14 ]
  ret i1 %86
}
define internal fastcc void @kiln_run_serially(ptr noundef %0, ptr nocapture noundef readonly %1, i64 noundef %2) unnamed_addr {
  %4 = tail call i64 @llvm.smax.i64(i64 %2, i64 0)
  br label %5
5:
  %6 = phi i64 [ 0, %3 ], [ %10, %9 ]
  %7 = icmp eq i64 %6, %4
  br i1 %7, label %8, label %9
8:
  ret void
9:
  tail call void %1(ptr noundef %0, i64 noundef %6, i64 noundef 0)
  %10 = add nuw i64 %6, 1
  br label %5
}
define internal fastcc void @split_loop(ptr nocapture noundef writeonly %0, ptr noundef %1, ptr noundef %2, i64 noundef %3, i64 noundef %4) unnamed_addr {
  store ptr %1, ptr %0, align 64
  %6 = getelementptr inbounds i8, ptr %0, i64 8
  store ptr %2, ptr %6, align 8
  %7 = tail call i64 @llvm.smin.i64(i64 %3, i64 %4)
  %8 = trunc i64 %7 to i32
  %9 = getelementptr inbounds i8, ptr %0, i64 16
  store i32 %8, ptr %9, align 16
  %10 = tail call i32 @llvm.smin.i32(i32 %8, i32 64)
  %11 = getelementptr inbounds i8, ptr %0, i64 20
  store i32 %10, ptr %11, align 4
  %12 = getelementptr inbounds i8, ptr %0, i64 64
  %13 = sext i32 %10 to i64
  %14 = tail call i32 @llvm.smax.i32(i32 %10, i32 0)
  %15 = zext nneg i32 %14 to i64
  br label %16
16:
  %17 = phi i64 [ %28, %21 ], [ 0, %5 ]
  %18 = phi i64 [ %26, %21 ], [ 0, %5 ]
  %19 = icmp eq i64 %17, %15
  br i1 %19, label %20, label %21
20:
  ret void
21:
  %22 = getelementptr inbounds [64 x %struct.Chunk], ptr %12, i64 0, i64 %17
  store i64 %18, ptr %22, align 64
  %23 = sub nsw i64 %3, %18
  %24 = sub nsw i64 %13, %17
  %25 = sdiv i64 %23, %24
  %26 = add nsw i64 %25, %18
  %27 = getelementptr inbounds i8, ptr %22, i64 8
  store i64 %26, ptr %27, align 8
  %28 = add nuw nsw i64 %17, 1
  br label %16
}
define internal fastcc void @set_and_wake(ptr noundef %0, i32 noundef %1, i32 noundef %2) unnamed_addr {
  %4 = atomicrmw xchg ptr %0, i32 %1 seq_cst, align 64
  %5 = icmp eq i32 %4, %2
  br i1 %5, label %6, label %7
6:
  tail call fastcc void @futex(ptr noundef %0, i64 noundef 129, i64 noundef 2)
  br label %7
7:
  ret void
}
define internal fastcc void @run_chunks(ptr nocapture noundef %0, i32 noundef %1) unnamed_addr {
  %3 = alloca i32, align 4
  %4 = tail call fastcc i32 @kiln_enter_default_float_mode()
  %5 = getelementptr inbounds i8, ptr %0, i64 20
  %6 = getelementptr inbounds i8, ptr %0, i64 64
  %7 = getelementptr inbounds i8, ptr %0, i64 8
  %8 = sext i32 %1 to i64
  br label %9
9:
  %10 = phi i32 [ 0, %2 ], [ %29, %28 ]
  %11 = load i32, ptr %5, align 4
  %12 = icmp slt i32 %10, %11
  br i1 %12, label %18, label %13
13:
  %14 = and i32 %4, -64
  %15 = icmp eq i32 %14, 8064
  br i1 %15, label %17, label %16
16:
  call void @llvm.lifetime.start.p0(i64 4, ptr nonnull %3)
  store i32 %4, ptr %3, align 4
  call void asm sideeffect "ldmxcsr $0", "*m,~{memory},~{dirflag},~{fpsr},~{flags}"(ptr nonnull elementtype(i32) %3)
  call void @llvm.lifetime.end.p0(i64 4, ptr nonnull %3)
  br label %17
17:
  ret void
18:
  %19 = add nsw i32 %10, %1
  %20 = srem i32 %19, %11
  %21 = sext i32 %20 to i64
  %22 = getelementptr inbounds [64 x %struct.Chunk], ptr %6, i64 0, i64 %21
  %23 = getelementptr inbounds i8, ptr %22, i64 8
  br label %24
24:
  %25 = atomicrmw add ptr %22, i64 1 monotonic, align 64
  %26 = load i64, ptr %23, align 8
  %27 = icmp slt i64 %25, %26
  br i1 %27, label %30, label %28
28:
  %29 = add nuw nsw i32 %10, 1
  br label %9
30:
  %31 = load ptr, ptr %7, align 8
  %32 = load ptr, ptr %0, align 64
  tail call void %31(ptr noundef %32, i64 noundef %25, i64 noundef %8)
  br label %24
}
define internal fastcc void @wait_while(ptr noundef %0, i32 noundef %1, i32 noundef %2) unnamed_addr {
  %4 = tail call fastcc i64 @nanoseconds()
  %5 = add nsw i64 %4, 100000
  br label %6
6:
  %7 = phi i32 [ 0, %3 ], [ %15, %14 ]
  %8 = icmp eq i32 %7, 32
  br i1 %8, label %16, label %9
9:
  %10 = load atomic i32, ptr %0 seq_cst, align 64
  %11 = icmp eq i32 %10, %1
  br i1 %11, label %12, label %28
12:
  tail call void @llvm.x86.sse2.pause()
  %13 = add nuw nsw i32 %7, 1
  br label %14
14:
  %15 = phi i32 [ %13, %12 ], [ 0, %16 ]
  br label %6
16:
  %17 = tail call fastcc i64 @nanoseconds()
  %18 = icmp slt i64 %17, %5
  br i1 %18, label %14, label %19
19:
  %20 = cmpxchg ptr %0, i32 %1, i32 %2 seq_cst seq_cst, align 64
  %21 = extractvalue { i32, i1 } %20, 1
  br i1 %21, label %22, label %28
22:
  %23 = zext nneg i32 %2 to i64
  br label %24
24:
  %25 = load atomic i32, ptr %0 seq_cst, align 64
  %26 = icmp eq i32 %25, %2
  br i1 %26, label %27, label %28
27:
  tail call fastcc void @futex(ptr noundef nonnull %0, i64 noundef 128, i64 noundef %23)
  br label %24
28:
  ret void
}
define void @kiln_run_on_executor(ptr noundef %0, ptr noundef %1, i64 noundef %2, i64 noundef %3, ptr nocapture noundef readonly %4, ptr noundef %5) local_unnamed_addr {
  %7 = alloca %struct.Loop, align 64
  %8 = icmp slt i64 %2, 2
  %9 = icmp slt i64 %3, 2
  %10 = or i1 %8, %9
  br i1 %10, label %11, label %12
11:
  tail call fastcc void @kiln_run_serially(ptr noundef %0, ptr noundef %1, i64 noundef %2)
  br label %15
12:
  call void @llvm.lifetime.start.p0(i64 4160, ptr nonnull %7)
  call fastcc void @split_loop(ptr noundef nonnull %7, ptr noundef %0, ptr noundef %1, i64 noundef %2, i64 noundef %3)
  %13 = getelementptr inbounds i8, ptr %7, i64 16
  %14 = load i32, ptr %13, align 16
  call void %4(ptr noundef %5, i32 noundef %14, ptr noundef nonnull @run_job, ptr noundef nonnull %7)
  call fastcc void @run_chunks(ptr noundef nonnull %7, i32 noundef 0)
  call void @llvm.lifetime.end.p0(i64 4160, ptr nonnull %7)
  br label %15
15:
  ret void
}
define internal void @run_job(ptr nocapture noundef %0, i32 noundef %1) {
  %3 = icmp sgt i32 %1, -1
  br i1 %3, label %4, label %9
4:
  %5 = getelementptr inbounds i8, ptr %0, i64 16
  %6 = load i32, ptr %5, align 16
  %7 = icmp sgt i32 %6, %1
  br i1 %7, label %8, label %9
8:
  tail call fastcc void @run_chunks(ptr noundef nonnull %0, i32 noundef %1)
  br label %9
9:
  ret void
}
define internal fastcc i64 @nanoseconds() unnamed_addr {
  %1 = alloca %struct.timespec, align 8
  call void @llvm.lifetime.start.p0(i64 16, ptr nonnull %1)
  %2 = call i32 @clock_gettime(i32 noundef 1, ptr noundef nonnull %1)
  %3 = load i64, ptr %1, align 8
  %4 = mul nsw i64 %3, 1000000000
  %5 = getelementptr inbounds i8, ptr %1, i64 8
  %6 = load i64, ptr %5, align 8
  %7 = add nsw i64 %4, %6
  call void @llvm.lifetime.end.p0(i64 16, ptr nonnull %1)
  ret i64 %7
}
declare i32 @sched_yield() local_unnamed_addr
declare i32 @pthread_join(i64 noundef, ptr noundef) local_unnamed_addr
define internal void @watch_for_forks() {
  %1 = tail call i32 @pthread_atfork(ptr noundef null, ptr noundef null, ptr noundef nonnull @abandon_pool)
  ret void
}
declare void @llvm.memset.p0.i64(ptr nocapture writeonly, i8, i64, i1 immarg)
declare i64 @strlen(ptr noundef) local_unnamed_addr
define internal fastcc range(i32 0, 9) i32 @status_of(ptr nocapture noundef readonly %0, ptr nocapture noundef readonly byval(%struct.KilnSizeVerdict) align 8 %1) unnamed_addr {
  %3 = load i32, ptr %1, align 8
  switch i32 %3, label %20 [
    i32 0, label %97
    i32 1, label %4
    i32 6, label %21
    i32 2, label %21
    i32 3, label %17
  ]
4:
  %5 = getelementptr inbounds i8, ptr %1, i64 16
  %6 = load i64, ptr %5, align 8
  %7 = icmp slt i64 %6, 0
  %8 = select i1 %7, i32 4, i32 8
  %9 = getelementptr inbounds i8, ptr %1, i64 8
  %10 = load i64, ptr %9, align 8
  %11 = tail call ptr @kiln_message_1()
  %12 = load ptr, ptr @kiln_description, align 8
  %13 = load ptr, ptr getelementptr inbounds (i8, ptr @kiln_description, i64 24), align 8
  %14 = getelementptr inbounds %struct.Size, ptr %13, i64 %10
  %15 = load ptr, ptr %14, align 8
  %16 = tail call i32 (ptr, i64, ptr, ...) @snprintf(ptr noundef %11, i64 noundef 512, ptr noundef nonnull @.str.12, ptr noundef %12, ptr noundef %15, i64 noundef %6, i64 noundef 1099511627776)
  br label %97
17:
  %18 = getelementptr inbounds i8, ptr %1, i64 8
  %19 = load i64, ptr %18, align 8
  br label %70
20:
  br label %21
21:
  %22 = phi i32 [ 5, %20 ], [ 4, %2 ], [ 4, %2 ]
  %23 = getelementptr inbounds i8, ptr %1, i64 8
  %24 = load i64, ptr %23, align 8
  switch i32 %3, label %86 [
    i32 6, label %25
    i32 4, label %79
    i32 2, label %63
    i32 3, label %70
  ]
25:
  %26 = tail call ptr @kiln_message_1()
  %27 = load ptr, ptr @kiln_description, align 8
  %28 = load ptr, ptr getelementptr inbounds (i8, ptr @kiln_description, i64 88), align 8
  %29 = getelementptr inbounds %struct.Name, ptr %28, i64 %24
  %30 = load ptr, ptr %29, align 8
  %31 = tail call i32 (ptr, i64, ptr, ...) @snprintf(ptr noundef %26, i64 noundef 512, ptr noundef nonnull @.str.2, ptr noundef %27, ptr noundef %30)
  %32 = load ptr, ptr getelementptr inbounds (i8, ptr @kiln_size_tables, i64 64), align 8
  %33 = load i64, ptr getelementptr inbounds (i8, ptr @kiln_description, i64 16), align 8
  %34 = getelementptr inbounds %struct.KilnFact, ptr %32, i64 %24, i32 3
  %35 = load ptr, ptr getelementptr inbounds (i8, ptr @kiln_description, i64 24), align 8
  %36 = getelementptr inbounds i8, ptr %0, i64 8
  %37 = tail call i64 @llvm.smax.i64(i64 %33, i64 0)
  br label %38
38:
  %39 = phi i64 [ 0, %25 ], [ %62, %60 ]
  %40 = phi ptr [ @.str.17, %25 ], [ %61, %60 ]
  %41 = icmp eq i64 %39, %37
  br i1 %41, label %97, label %42
42:
  %43 = load i64, ptr %34, align 8
  %44 = and i64 %39, 63
  %45 = shl nuw i64 1, %44
  %46 = and i64 %43, %45
  %47 = icmp eq i64 %46, 0
  br i1 %47, label %60, label %48
48:
  %49 = tail call ptr @kiln_message_1()
  %50 = tail call i64 @strlen(ptr noundef %49)
  %51 = tail call ptr @kiln_message_1()
  %52 = getelementptr inbounds i8, ptr %51, i64 %50
  %53 = sub i64 512, %50
  %54 = getelementptr inbounds %struct.Size, ptr %35, i64 %39
  %55 = load ptr, ptr %54, align 8
  %56 = load ptr, ptr %36, align 8
  %57 = getelementptr inbounds i64, ptr %56, i64 %39
  %58 = load i64, ptr %57, align 8
  %59 = tail call i32 (ptr, i64, ptr, ...) @snprintf(ptr noundef %52, i64 noundef %53, ptr noundef nonnull @.str.18, ptr noundef %40, ptr noundef %55, i64 noundef %58)
  br label %60
60:
  %61 = phi ptr [ %40, %42 ], [ @.str.19, %48 ]
  %62 = add nuw i64 %39, 1
  br label %38
63:
  %64 = tail call ptr @kiln_message_1()
  %65 = load ptr, ptr @kiln_description, align 8
  %66 = load ptr, ptr getelementptr inbounds (i8, ptr @kiln_description, i64 56), align 8
  %67 = getelementptr inbounds %struct.Name, ptr %66, i64 %24
  %68 = load ptr, ptr %67, align 8
  %69 = tail call i32 (ptr, i64, ptr, ...) @snprintf(ptr noundef %64, i64 noundef 512, ptr noundef nonnull @.str.13, ptr noundef %65, ptr noundef %68)
  br label %97
70:
  %71 = phi i64 [ %19, %17 ], [ %24, %21 ]
  %72 = phi i32 [ 8, %17 ], [ %22, %21 ]
  %73 = tail call ptr @kiln_message_1()
  %74 = load ptr, ptr @kiln_description, align 8
  %75 = load ptr, ptr getelementptr inbounds (i8, ptr @kiln_description, i64 56), align 8
  %76 = getelementptr inbounds %struct.Name, ptr %75, i64 %71
  %77 = load ptr, ptr %76, align 8
  %78 = tail call i32 (ptr, i64, ptr, ...) @snprintf(ptr noundef %73, i64 noundef 512, ptr noundef nonnull @.str.14, ptr noundef %74, ptr noundef %77, i64 noundef 1099511627776)
  br label %97
79:
  %80 = tail call ptr @kiln_message_1()
  %81 = load ptr, ptr @kiln_description, align 8
  %82 = load ptr, ptr getelementptr inbounds (i8, ptr @kiln_description, i64 72), align 8
  %83 = getelementptr inbounds %struct.Name, ptr %82, i64 %24
  %84 = load ptr, ptr %83, align 8
  %85 = tail call i32 (ptr, i64, ptr, ...) @snprintf(ptr noundef %80, i64 noundef 512, ptr noundef nonnull @.str.15, ptr noundef %81, ptr noundef %84)
  br label %97
86:
  %87 = tail call ptr @kiln_message_1()
  %88 = load ptr, ptr @kiln_description, align 8
  %89 = load ptr, ptr getelementptr inbounds (i8, ptr @kiln_description, i64 72), align 8
  %90 = getelementptr inbounds %struct.Name, ptr %89, i64 %24
  %91 = load ptr, ptr %90, align 8
  %92 = getelementptr inbounds i8, ptr %1, i64 16
  %93 = load i64, ptr %92, align 8
  %94 = getelementptr inbounds i8, ptr %1, i64 24
  %95 = load i64, ptr %94, align 8
  %96 = tail call i32 (ptr, i64, ptr, ...) @snprintf(ptr noundef %87, i64 noundef 512, ptr noundef nonnull @.str.16, ptr noundef %88, ptr noundef %91, i64 noundef %93, i64 noundef %95)
  br label %97
97:
  %98 = phi i32 [ %3, %2 ], [ %22, %86 ], [ %22, %79 ], [ %72, %70 ], [ %22, %63 ], [ %8, %4 ], [ %22, %38 ]
  ret i32 %98
}
declare { i64, i1 } @llvm.smul.with.overflow.i64(i64, i64)
declare { i64, i1 } @llvm.sadd.with.overflow.i64(i64, i64)
declare { i64, i1 } @llvm.ssub.with.overflow.i64(i64, i64)
define internal fastcc void @kiln_check_facts(ptr dead_on_unwind noalias nocapture writable writeonly sret(%struct.KilnSizeVerdict) align 8 %0, ptr nocapture noundef readonly %1, i64 noundef %2) unnamed_addr {
  %4 = load i64, ptr getelementptr inbounds (i8, ptr @kiln_size_tables, i64 56), align 8
  %5 = load ptr, ptr getelementptr inbounds (i8, ptr @kiln_size_tables, i64 64), align 8
  %6 = tail call i64 @llvm.smax.i64(i64 %4, i64 0)
  br label %7
7:
  %8 = phi i64 [ 0, %3 ], [ %39, %38 ]
  %9 = icmp eq i64 %8, %6
  br i1 %9, label %40, label %10
10:
  %11 = getelementptr inbounds %struct.KilnFact, ptr %5, i64 %8
  %12 = getelementptr inbounds i8, ptr %11, i64 24
  %13 = load i64, ptr %12, align 8
  %14 = and i64 %13, %2
  %15 = icmp eq i64 %14, 0
  br i1 %15, label %16, label %38
16:
  %17 = getelementptr inbounds i8, ptr %11, i64 8
  %18 = load i64, ptr %17, align 8
  %19 = getelementptr inbounds i64, ptr %1, i64 %18
  %20 = load i64, ptr %19, align 8
  %21 = getelementptr inbounds i8, ptr %11, i64 16
  %22 = load i64, ptr %21, align 8
  %23 = getelementptr inbounds i64, ptr %1, i64 %22
  %24 = load i64, ptr %23, align 8
  %25 = icmp eq i64 %20, -9223372036854775808
  %26 = icmp eq i64 %24, -9223372036854775808
  %27 = or i1 %25, %26
  br i1 %27, label %40, label %28
28:
  %29 = load i64, ptr %11, align 8
  switch i64 %29, label %34 [
    i64 0, label %36
    i64 1, label %30
    i64 2, label %32
  ]
30:
  %31 = icmp sgt i64 %20, %24
  br i1 %31, label %40, label %38
32:
  %33 = icmp eq i64 %20, %24
  br i1 %33, label %38, label %40
34:
  %35 = icmp eq i64 %20, %24
  br i1 %35, label %40, label %38
36:
  %37 = icmp slt i64 %20, %24
  br i1 %37, label %38, label %40
38:
  %39 = add nuw i64 %8, 1
  br label %7
40:
  %41 = phi i32 [ 6, %16 ], [ 6, %36 ], [ 6, %34 ], [ 6, %32 ], [ 6, %30 ], [ 0, %7 ]
  %42 = phi i64 [ %8, %16 ], [ %8, %36 ], [ %8, %34 ], [ %8, %32 ], [ %8, %30 ], [ 0, %7 ]
  store i32 %41, ptr %0, align 8
  %43 = getelementptr inbounds i8, ptr %0, i64 8
  store i64 %42, ptr %43, align 8
  %44 = getelementptr inbounds i8, ptr %0, i64 16
  store i64 0, ptr %44, align 8
  %45 = getelementptr inbounds i8, ptr %0, i64 24
  store i64 0, ptr %45, align 8
  ret void
}
define internal fastcc range(i32 0, 9) i32 @check_steps(ptr nocapture noundef readonly %0) unnamed_addr {
  %2 = alloca %struct.KilnSizeVerdict, align 8
  %3 = alloca %struct.KilnSizeVerdict, align 8
  %4 = getelementptr inbounds i8, ptr %0, i64 16
  %5 = load ptr, ptr %4, align 8
  call void @llvm.lifetime.start.p0(i64 32, ptr nonnull %2)
  call fastcc void @kiln_check_facts(ptr dead_on_unwind nonnull writable sret(%struct.KilnSizeVerdict) align 8 %2, ptr noundef readonly %5, i64 noundef 0)
  %6 = load i32, ptr %2, align 8
  %7 = icmp eq i32 %6, 0
  br i1 %7, label %8, label %12
8:
  %9 = load i64, ptr getelementptr inbounds (i8, ptr @kiln_size_tables, i64 24), align 8
  %10 = load ptr, ptr getelementptr inbounds (i8, ptr @kiln_size_tables, i64 32), align 8
  %11 = tail call i64 @llvm.smax.i64(i64 %9, i64 0)
  br label %13
12:
  call void @llvm.memcpy.p0.p0.i64(ptr noundef nonnull align 8 dereferenceable(32) %3, ptr noundef nonnull align 8 dereferenceable(32) %2, i64 32, i1 false)
  br label %80
13:
  %14 = phi i64 [ %35, %34 ], [ 0, %8 ]
  %15 = icmp eq i64 %14, %11
  br i1 %15, label %16, label %20
16:
  %17 = load i64, ptr getelementptr inbounds (i8, ptr @kiln_size_tables, i64 40), align 8
  %18 = load ptr, ptr getelementptr inbounds (i8, ptr @kiln_size_tables, i64 48), align 8
  %19 = tail call i64 @llvm.smax.i64(i64 %17, i64 0)
  br label %36
20:
  %21 = getelementptr inbounds %struct.KilnLimit, ptr %10, i64 %14
  %22 = load i64, ptr %21, align 8
  %23 = getelementptr inbounds i64, ptr %5, i64 %22
  %24 = load i64, ptr %23, align 8
  %25 = icmp eq i64 %24, -9223372036854775808
  %26 = icmp sgt i64 %24, 1099511627776
  %27 = select i1 %26, i32 3, i32 0
  %28 = select i1 %25, i32 2, i32 %27
  %29 = icmp eq i32 %28, 0
  br i1 %29, label %34, label %30
30:
  store i32 %28, ptr %3, align 8
  %31 = getelementptr inbounds i8, ptr %3, i64 8
  store i64 %14, ptr %31, align 8
  %32 = getelementptr inbounds i8, ptr %3, i64 16
  store i64 0, ptr %32, align 8
  %33 = getelementptr inbounds i8, ptr %3, i64 24
  store i64 0, ptr %33, align 8
  br label %80
34:
  %35 = add nuw i64 %14, 1
  br label %13
36:
  %37 = phi i64 [ %66, %65 ], [ 0, %16 ]
  %38 = icmp eq i64 %37, %19
  br i1 %38, label %76, label %39
39:
  %40 = getelementptr inbounds %struct.KilnAccess, ptr %18, i64 %37
  %41 = load i64, ptr %40, align 8
  %42 = getelementptr inbounds i64, ptr %5, i64 %41
  %43 = load i64, ptr %42, align 8
  %44 = icmp slt i64 %43, 1
  br i1 %44, label %65, label %45
45:
  %46 = getelementptr inbounds i8, ptr %40, i64 8
  %47 = load i64, ptr %46, align 8
  %48 = getelementptr inbounds i64, ptr %5, i64 %47
  %49 = load i64, ptr %48, align 8
  %50 = getelementptr inbounds i8, ptr %40, i64 16
  %51 = load i64, ptr %50, align 8
  %52 = getelementptr inbounds i64, ptr %5, i64 %51
  %53 = load i64, ptr %52, align 8
  %54 = getelementptr inbounds i8, ptr %40, i64 24
  %55 = load i64, ptr %54, align 8
  %56 = getelementptr inbounds i64, ptr %5, i64 %55
  %57 = load i64, ptr %56, align 8
  %58 = icmp ne i64 %49, -9223372036854775808
  %59 = icmp ne i64 %53, -9223372036854775808
  %60 = and i1 %58, %59
  %61 = icmp sgt i64 %49, -1
  %62 = icmp slt i64 %53, %57
  %63 = and i1 %61, %62
  %64 = select i1 %60, i1 %63, i1 false
  br i1 %64, label %65, label %67
65:
  %66 = add nuw i64 %37, 1
  br label %36
67:
  %68 = select i1 %63, i32 0, i32 5
  %69 = select i1 %60, i32 %68, i32 4
  %70 = icmp slt i64 %49, 0
  %71 = select i1 %70, i64 %49, i64 %53
  %72 = tail call i64 @llvm.smax.i64(i64 %57, i64 0)
  store i32 %69, ptr %3, align 8
  %73 = getelementptr inbounds i8, ptr %3, i64 8
  store i64 %37, ptr %73, align 8
  %74 = getelementptr inbounds i8, ptr %3, i64 16
  store i64 %71, ptr %74, align 8
  %75 = getelementptr inbounds i8, ptr %3, i64 24
  store i64 %72, ptr %75, align 8
  br label %80
76:
  store i32 0, ptr %3, align 8
  %77 = getelementptr inbounds i8, ptr %3, i64 8
  store i64 0, ptr %77, align 8
  %78 = getelementptr inbounds i8, ptr %3, i64 16
  store i64 0, ptr %78, align 8
  %79 = getelementptr inbounds i8, ptr %3, i64 24
  store i64 0, ptr %79, align 8
  br label %80
80:
  call void @llvm.lifetime.end.p0(i64 32, ptr nonnull %2)
  %81 = tail call fastcc i32 @status_of(ptr noundef %0, ptr noundef nonnull byval(%struct.KilnSizeVerdict) align 8 %3)
  ret i32 %81
}
define internal fastcc range(i32 0, 9) i32 @allocate(i64 noundef %0, ptr nocapture noundef writeonly %1) unnamed_addr {
  %3 = tail call ptr @kiln_allocate(i64 noundef %0)
  store ptr %3, ptr %1, align 8
  %4 = icmp eq ptr %3, null
  br i1 %4, label %5, label %6
5:
  tail call fastcc void @out_of_memory(i64 noundef %0)
  br label %6
6:
  %7 = phi i32 [ 8, %5 ], [ 0, %2 ]
  ret i32 %7
}
declare void @llvm.memcpy.p0.p0.i64(ptr noalias nocapture writeonly, ptr noalias nocapture readonly, i64, i1 immarg)
define internal fastcc void @out_of_memory(i64 noundef %0) unnamed_addr {
  %2 = tail call ptr @kiln_message_1()
  %3 = load ptr, ptr @kiln_description, align 8
  %4 = tail call i32 (ptr, i64, ptr, ...) @snprintf(ptr noundef %2, i64 noundef 512, ptr noundef nonnull @.str.22, ptr noundef %3, i64 noundef %0)
  ret void
}
declare ptr @memcpy(ptr noundef, ptr noundef, i64 noundef) local_unnamed_addr
define internal fastcc range(i32 0, 9) i32 @check_memory_size(i64 noundef %0) unnamed_addr {
  %2 = icmp ult i64 %0, 17592186044417
  br i1 %2, label %7, label %3
3:
  %4 = tail call ptr @kiln_message_1()
  %5 = load ptr, ptr @kiln_description, align 8
  %6 = tail call i32 (ptr, i64, ptr, ...) @snprintf(ptr noundef %4, i64 noundef 512, ptr noundef nonnull @.str.24, ptr noundef %5, i64 noundef 16)
  br label %7
7:
  %8 = phi i32 [ 8, %3 ], [ 0, %1 ]
  ret i32 %8
}
declare i64 @kiln_workspace_bytes(ptr noundef) local_unnamed_addr
define internal void @parallel_for(ptr noundef %0, ptr noundef %1, i64 noundef %2) {
  %4 = getelementptr inbounds i8, ptr %0, i64 64
  %5 = load ptr, ptr %4, align 8
  %6 = getelementptr inbounds i8, ptr %5, i64 32
  %7 = load ptr, ptr %6, align 8
  %8 = icmp eq ptr %7, null
  %9 = getelementptr inbounds i8, ptr %0, i64 40
  %10 = load i64, ptr %9, align 8
  br i1 %8, label %14, label %11
11:
  %12 = getelementptr inbounds i8, ptr %5, i64 40
  %13 = load ptr, ptr %12, align 8
  tail call void @kiln_run_on_executor(ptr noundef nonnull %0, ptr noundef %1, i64 noundef %2, i64 noundef %10, ptr noundef nonnull %7, ptr noundef %13)
  br label %21
14:
  %15 = icmp sgt i64 %2, 1
  %16 = icmp sgt i64 %10, 1
  %17 = and i1 %15, %16
  br i1 %17, label %18, label %20
18:
  %19 = tail call zeroext i1 @kiln_share_with_pool(ptr noundef nonnull %0, ptr noundef %1, i64 noundef %2, i64 noundef %10)
  br label %21
20:
  tail call fastcc void @kiln_run_serially(ptr noundef nonnull %0, ptr noundef %1, i64 noundef %2)
  br label %21
21:
  ret void
}
define internal void @poll_caller(ptr nocapture noundef %0) {
  %2 = getelementptr inbounds i8, ptr %0, i64 48
  %3 = load i64, ptr %2, align 8
  %4 = icmp eq i64 %3, 0
  br i1 %4, label %5, label %17
5:
  %6 = getelementptr inbounds i8, ptr %0, i64 64
  %7 = load ptr, ptr %6, align 8
  %8 = getelementptr inbounds i8, ptr %7, i64 48
  %9 = load ptr, ptr %8, align 8
  %10 = icmp eq ptr %9, null
  br i1 %10, label %17, label %11
11:
  %12 = getelementptr inbounds i8, ptr %7, i64 56
  %13 = load ptr, ptr %12, align 8
  %14 = tail call i32 %9(ptr noundef %13)
  %15 = icmp eq i32 %14, 0
  br i1 %15, label %17, label %16
16:
  store i64 -1, ptr %2, align 8
  br label %17
17:
  ret void
}
define internal fastcc { i64, i64 } @range_of(ptr nocapture noundef readonly %0, i64 noundef %1) unnamed_addr {
  %3 = load ptr, ptr %0, align 8
  %4 = getelementptr inbounds ptr, ptr %3, i64 %1
  %5 = load ptr, ptr %4, align 8
  %6 = load ptr, ptr getelementptr inbounds (i8, ptr @kiln_description, i64 40), align 8
  %7 = getelementptr inbounds %struct.Argument, ptr %6, i64 %1, i32 1
  %8 = load i64, ptr %7, align 8
  switch i64 %8, label %16 [
    i64 3, label %9
    i64 0, label %9
  ]
9:
  %10 = getelementptr inbounds i8, ptr %0, i64 16
  %11 = load ptr, ptr %10, align 8
  %12 = getelementptr inbounds %struct.Argument, ptr %6, i64 %1, i32 2
  %13 = load i64, ptr %12, align 8
  %14 = getelementptr inbounds i64, ptr %11, i64 %13
  %15 = load i64, ptr %14, align 8
  br label %16
16:
  %17 = phi i64 [ %15, %9 ], [ 0, %2 ]
  %18 = ptrtoint ptr %5 to i64
  %19 = add i64 %17, %18
  %20 = insertvalue { i64, i64 } poison, i64 %18, 0
  %21 = insertvalue { i64, i64 } %20, i64 %19, 1
  ret { i64, i64 } %21
}
define internal fastcc i64 @lay_out_constants(ptr noundef %0, ptr noundef %1) unnamed_addr {
  br label %3
3:
  %4 = phi i64 [ 0, %2 ], [ %7, %3 ]
  %5 = tail call i64 @kiln_constant_bytes(ptr noundef %0, i64 noundef %4)
  %6 = icmp eq i64 %5, 0
  %7 = add nuw nsw i64 %4, 1
  br i1 %6, label %8, label %3
8:
  %9 = shl nsw i64 %4, 3
  %10 = add nuw nsw i64 %9, 63
  %11 = and i64 %10, 9223372036854775744
  %12 = icmp eq ptr %1, null
  br label %13
13:
  %14 = phi i64 [ %11, %8 ], [ %28, %27 ]
  %15 = phi i64 [ 0, %8 ], [ %29, %27 ]
  %16 = icmp eq i64 %15, %4
  br i1 %16, label %30, label %17
17:
  %18 = tail call i64 @kiln_constant_bytes(ptr noundef %0, i64 noundef %15)
  br i1 %12, label %22, label %19
19:
  %20 = getelementptr inbounds i8, ptr %1, i64 %14
  %21 = getelementptr inbounds ptr, ptr %1, i64 %15
  store ptr %20, ptr %21, align 8
  br label %22
22:
  %23 = icmp slt i64 %18, 0
  br i1 %23, label %30, label %24
24:
  %25 = tail call { i64, i1 } @llvm.sadd.with.overflow.i64(i64 %14, i64 %18)
  %26 = extractvalue { i64, i1 } %25, 1
  br i1 %26, label %30, label %27
27:
  %28 = extractvalue { i64, i1 } %25, 0
  %29 = add nuw i64 %15, 1
  br label %13
30:
  %31 = phi i64 [ -1, %24 ], [ %14, %13 ], [ -1, %22 ]
  ret i64 %31
}
declare i64 @kiln_constant_bytes(ptr noundef, i64 noundef) local_unnamed_addr
declare i64 @kiln_binding_bytes(ptr noundef) local_unnamed_addr
declare void @kiln_prepare(ptr noundef) local_unnamed_addr
define internal fastcc range(i32 0, 12) i32 @check_fault(i64 noundef %0) unnamed_addr {
  switch i64 %0, label %6 [
    i64 0, label %14
    i64 -1, label %2
  ]
2:
  %3 = tail call ptr @kiln_message_1()
  %4 = load ptr, ptr @kiln_description, align 8
  %5 = tail call i32 (ptr, i64, ptr, ...) @snprintf(ptr noundef %3, i64 noundef 512, ptr noundef nonnull @.str.2, ptr noundef %4, ptr noundef nonnull @.str.30)
  br label %14
6:
  %7 = tail call ptr @kiln_message_1()
  %8 = load ptr, ptr @kiln_description, align 8
  %9 = load ptr, ptr getelementptr inbounds (i8, ptr @kiln_description, i64 104), align 8
  %10 = getelementptr %struct.Name, ptr %9, i64 %0
  %11 = getelementptr i8, ptr %10, i64 -8
  %12 = load ptr, ptr %11, align 8
  %13 = tail call i32 (ptr, i64, ptr, ...) @snprintf(ptr noundef %7, i64 noundef 512, ptr noundef nonnull @.str.31, ptr noundef %8, ptr noundef %12)
  br label %14
14:
  %15 = phi i32 [ 11, %2 ], [ 5, %6 ], [ 0, %1 ]
  ret i32 %15
}
define internal fastcc i32 @kiln_enter_default_float_mode() unnamed_addr {
  %1 = alloca i32, align 4
  %2 = alloca i32, align 4
  call void @llvm.lifetime.start.p0(i64 4, ptr nonnull %2)
  call void asm sideeffect "stmxcsr $0", "=*m,~{dirflag},~{fpsr},~{flags}"(ptr nonnull elementtype(i32) %2)
  %3 = load i32, ptr %2, align 4
  call void @llvm.lifetime.end.p0(i64 4, ptr nonnull %2)
  %4 = and i32 %3, -64
  %5 = icmp eq i32 %4, 8064
  br i1 %5, label %7, label %6
6:
  call void @llvm.lifetime.start.p0(i64 4, ptr nonnull %1)
  store i32 8064, ptr %1, align 4
  call void asm sideeffect "ldmxcsr $0", "*m,~{memory},~{dirflag},~{fpsr},~{flags}"(ptr nonnull elementtype(i32) %1)
  call void @llvm.lifetime.end.p0(i64 4, ptr nonnull %1)
  br label %7
7:
  ret i32 %3
}
declare void @kiln_run(ptr noundef) local_unnamed_addr
declare ptr @fopen(ptr noundef, ptr noundef) local_unnamed_addr
declare ptr @fgets(ptr noundef, i32 noundef, ptr noundef) local_unnamed_addr
declare ptr @strchr(ptr noundef, i32 noundef) local_unnamed_addr
declare i64 @strcspn(ptr noundef, ptr noundef) local_unnamed_addr
declare ptr @strrchr(ptr noundef, i32 noundef) local_unnamed_addr
declare i32 @fclose(ptr noundef) local_unnamed_addr
declare ptr @strstr(ptr noundef, ptr noundef) local_unnamed_addr
define internal fastcc void @read_numbers(ptr noundef %0, ptr noundef %1, ptr nocapture noundef writeonly %2) unnamed_addr {
  %4 = alloca [1024 x i8], align 16
  %5 = alloca ptr, align 8
  call void @llvm.lifetime.start.p0(i64 1024, ptr nonnull %4)
  %6 = getelementptr inbounds i8, ptr %2, i64 8
  store i64 0, ptr %6, align 8
  store i64 0, ptr %2, align 8
  %7 = call i32 (ptr, i64, ptr, ...) @snprintf(ptr noundef nonnull %4, i64 noundef 1024, ptr noundef nonnull @.str.40, ptr noundef %0, ptr noundef %1)
  %8 = icmp sgt i32 %7, 1023
  br i1 %8, label %27, label %9
9:
  %10 = call ptr @fopen(ptr noundef nonnull %4, ptr noundef nonnull @.str.33)
  %11 = icmp eq ptr %10, null
  br i1 %11, label %27, label %12
12:
  call void @llvm.lifetime.start.p0(i64 8, ptr nonnull %5)
  %13 = call ptr @fgets(ptr noundef nonnull %4, i32 noundef 1024, ptr noundef nonnull %10)
  store ptr %13, ptr %5, align 8
  br label %14
14:
  %15 = phi ptr [ %26, %22 ], [ %13, %12 ]
  %16 = phi i64 [ %25, %22 ], [ 0, %12 ]
  %17 = icmp ult i64 %16, 2
  %18 = icmp ne ptr %15, null
  %19 = select i1 %17, i1 %18, i1 false
  br i1 %19, label %22, label %20
20:
  %21 = call i32 @fclose(ptr noundef nonnull %10)
  call void @llvm.lifetime.end.p0(i64 8, ptr nonnull %5)
  br label %27
22:
  %23 = call i64 @strtol(ptr noundef nonnull %15, ptr noundef nonnull %5, i32 noundef 10)
  %24 = getelementptr inbounds i64, ptr %2, i64 %16
  store i64 %23, ptr %24, align 8
  %25 = add nuw nsw i64 %16, 1
  %26 = load ptr, ptr %5, align 8
  br label %14
27:
  call void @llvm.lifetime.end.p0(i64 1024, ptr nonnull %4)
  ret void
}
declare i64 @strtol(ptr noundef, ptr noundef, i32 noundef) local_unnamed_addr
declare i64 @sysconf(i32 noundef) local_unnamed_addr
declare i64 @llvm.ctpop.i64(i64)
declare i32 @sigfillset(ptr noundef) local_unnamed_addr
declare i32 @sigdelset(ptr noundef, i32 noundef) local_unnamed_addr
declare i32 @pthread_sigmask(i32 noundef, ptr noundef, ptr noundef) local_unnamed_addr
declare i32 @pthread_create(ptr noundef, ptr noundef, ptr noundef, ptr noundef) local_unnamed_addr
define internal noalias noundef ptr @worker_main(ptr noundef %0) {
  %2 = getelementptr inbounds i8, ptr %0, i64 32
  %3 = getelementptr inbounds i8, ptr %0, i64 8
  %4 = getelementptr inbounds i8, ptr %0, i64 4
  br label %5
5:
  %6 = load atomic i32, ptr %0 seq_cst, align 64
  %7 = icmp eq i32 %6, 5
  br i1 %7, label %16, label %8
8:
  tail call fastcc void @wait_while(ptr noundef nonnull %0, i32 noundef 0, i32 noundef 1)
  %9 = load atomic i32, ptr %2 monotonic, align 32
  tail call void @kiln_leave_processor(i32 noundef %9)
  %10 = cmpxchg ptr %0, i32 2, i32 3 seq_cst seq_cst, align 64
  %11 = extractvalue { i32, i1 } %10, 1
  br i1 %11, label %12, label %15
12:
  %13 = load ptr, ptr %3, align 8
  %14 = load i32, ptr %4, align 4
  tail call fastcc void @run_chunks(ptr noundef %13, i32 noundef %14)
  tail call fastcc void @set_and_wake(ptr noundef nonnull %0, i32 noundef 0, i32 noundef 4)
  br label %15
15:
  br label %5
16:
  ret ptr null
}
declare i32 @pthread_setname_np(i64 noundef, ptr noundef) local_unnamed_addr
define internal fastcc void @futex(ptr noundef %0, i64 noundef %1, i64 noundef %2) unnamed_addr {
  %4 = tail call i64 (i64, ...) @syscall(i64 noundef 202, ptr noundef %0, i64 noundef %1, i64 noundef %2, ptr noundef null, ptr noundef null, i64 noundef 0)
  ret void
}
declare i64 @syscall(i64 noundef, ...) local_unnamed_addr
declare void @llvm.x86.sse2.pause()
declare i32 @clock_gettime(i32 noundef, ptr noundef) local_unnamed_addr
declare i32 @pthread_atfork(ptr noundef, ptr noundef, ptr noundef) local_unnamed_addr
define internal void @abandon_pool() {
  store i8 0, ptr @kiln_pool_1, align 64
  store i8 0, ptr getelementptr inbounds (i8, ptr @kiln_pool_1, i64 1), align 1
  store ptr null, ptr getelementptr inbounds (i8, ptr @kiln_pool_1, i64 8), align 8
  ret void
}
declare i64 @llvm.smin.i64(i64, i64)
declare i64 @llvm.smax.i64(i64, i64)
declare i32 @llvm.smin.i32(i32, i32)
declare i32 @llvm.smax.i32(i32, i32)
