# Non-maximum suppression.

- op : non_max_suppression
  args : (Tensor boxes, Tensor scores, Tensor max_per_class, Tensor iou_threshold,
          Tensor score_threshold, bool center_point_box=false)
  output : Tensor(out)
  infer_meta :
    func : NonMaxSuppressionInferMeta
  kernel :
    func : non_max_suppression
    data_type : scores
  optional : score_threshold
  own_dtype : max_per_class
  extras : use_onednn
  tags : data_dependent_shape
  dtypes : floats
  doc : >
    ONNX's NonMaxSuppression of boxes [N, M, 4] with scores [N, C, M]. Each class goes through its
    boxes above score_threshold from the best on, the lower index first among equals, and keeps up
    to max_per_class whose intersection over union with no kept one exceeds iou_threshold. Those
    three hold one number each. A box is two opposite corners, or with center_point_box its centre
    and size. Each row of the int64 result is an image, a class and a box. A NaN score is passed over.

- op : multiclass_nms3
  args : (Tensor bboxes, Tensor scores, Tensor rois_num, float score_threshold, int nms_top_k,
          int keep_top_k, float nms_threshold=0.3, bool normalized=true, float nms_eta=1.0,
          int background_label=0)
  output : Tensor(out), Tensor(index), Tensor(nms_rois_num)
  infer_meta :
    func : MultiClassNMSInferMeta
  kernel :
    func : multiclass_nms3
    data_type : scores
  optional : rois_num
  own_dtype : rois_num
  extras : use_onednn
  tags : data_dependent_shape
  dtypes : floats
  doc : >
    Suppresses overlapping boxes in each class but background_label, among its nms_top_k best above
    score_threshold, and keeps each image's keep_top_k best; -1 is no limit. bboxes is [N, M, 4] with
    scores [N, C, M], or [M, C, 4] with scores [M, C] and each image's count in rois_num. Unless
    normalized, a box includes its last pixel. While nms_threshold is above 0.5, each kept box
    multiplies it by nms_eta. A row of out is the class, the score and the box; index is the box's
    row in bboxes as a matrix, and nms_rois_num counts each image's rows.
