# Decoding boxes, and cutting them out of images.

- op : yolo_box
  args : (Tensor x, Tensor img_size, int[] anchors={}, int class_num=1, float conf_thresh=0.01,
          int downsample_ratio=32, bool clip_bbox=true, float scale_x_y=1.0, bool iou_aware=false,
          float iou_aware_factor=0.5)
  output : Tensor(boxes), Tensor(scores)
  infer_meta :
    func : YoloBoxInferMeta
  kernel :
    func : yolo_box
    data_type : x
  own_dtype : img_size
  extras : use_onednn
  dtypes : floats
  doc : >
    Decodes a YOLOv3 head x [N, A * (5 + class_num), H, W] into boxes [N, A * H * W, 4], as x1, y1,
    x2, y2 in pixels, and scores [N, A * H * W, class_num]. anchors holds a width and a height for
    each of the A anchors, and img_size [N, 2] each image's height and width. With iou_aware, A
    channels of predicted overlap come first. A box whose confidence is below conf_thresh is zeros,
    as are its scores.

- op : roi_align
  args : (Tensor x, Tensor boxes, Tensor boxes_num, int pooled_height=1, int pooled_width=1,
          float spatial_scale=1.0, int sampling_ratio=-1, bool aligned=false)
  output : Tensor(out)
  infer_meta :
    func : RoiAlignInferMeta
  kernel :
    func : roi_align
    data_type : x
  optional : boxes_num
  own_dtype : boxes_num
  extras : use_onednn
  dtypes : floats
  doc : >
    Cuts each of the boxes [R, 4], as x1, y1, x2, y2 times spatial_scale, out of x [N, C, H, W] into
    pooled_height by pooled_width bins, and averages bilinear samples in each. boxes_num counts each
    image's boxes; one image needs none. A bin has sampling_ratio samples a side, at most 1,024, or
    if that is not positive one for each pixel. aligned moves the boxes by half a pixel; without it,
    they are at least a pixel wide. A side beyond 2^20 pixels is refused.

- op : indexed_roi_align
  args : (Tensor x, Tensor boxes, Tensor batch_indices, int pooled_height=1, int pooled_width=1,
          float spatial_scale=1.0, int sampling_ratio=-1, bool aligned=false, str mode="avg")
  output : Tensor(out)
  infer_meta :
    func : IndexedRoiAlignInferMeta
  kernel :
    func : indexed_roi_align
    data_type : x
  own_dtype : batch_indices
  extras : use_onednn
  dtypes : floats
  doc : >
    roi_align as in ONNX, where batch_indices names each box's image. The mode max takes the largest
    of the weighted pixels that the mode avg would add up.
